package flat

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tenon/internal/text"
)

// irModule is LLVM IR as clang prints it: a global, an instruction or a set of
// attributes on each line.
type irModule struct {
	lines []string
	// restoresX18 is set if the back end would save and restore that register.
	restoresX18 bool
}

func (m *irModule) String() string { return strings.Join(m.lines, "") }

// parseIR drops what is particular to COFF.
func parseIR(ir string) (*irModule, error) {
	m := &irModule{}
	for line := range strings.Lines(ir) {
		switch {
		case strings.HasPrefix(line, "target "), strings.HasPrefix(line, "!llvm.linker.options"):
			continue
		case strings.HasPrefix(line, "@"):
			name, _, _ := strings.Cut(line[1:], " = ")
			if slices.ContainsFunc(keywordsOf(line), func(word string) bool { return strings.HasPrefix(word, "thread_local") }) {
				return nil, fmt.Errorf("%s needs thread-local storage, which an image that moves cannot have", text.Printable(name))
			}
			fallthrough
		case strings.HasPrefix(line, "declare "), strings.HasPrefix(line, "define "):
			line = without(line, "dllimport", "dllexport")
			if isExternal(line) {
				line = without(line, "dso_local")
			}
		}
		m.lines = append(m.lines, line)
	}
	return m, nil
}

// keywordsOf returns the words that a global's line has ahead of any string.
func keywordsOf(line string) []string {
	if line[0] == '@' {
		_, line, _ = strings.Cut(line, " = ")
	}
	line, _, _ = strings.Cut(line, `"`)
	return strings.Fields(line[:min(len(line), 200)])
}

func without(line string, keywords ...string) string {
	for _, word := range keywordsOf(line) {
		if slices.Contains(keywords, word) {
			line = strings.Replace(line, " "+word+" ", " ", 1)
		}
	}
	return line
}

// isExternal reports whether a line declares something that is defined elsewhere.
func isExternal(line string) bool {
	if strings.HasPrefix(line, "@") {
		words := keywordsOf(line)
		return slices.Contains(words, "external") || slices.Contains(words, "extern_weak")
	}
	return strings.HasPrefix(line, "declare ") && !strings.Contains(line, " @llvm.")
}

// editAttributes changes every set of attributes that belongs to a function.
func (m *irModule) editAttributes(old, replacement string) {
	for i, line := range m.lines {
		if strings.HasPrefix(line, "attributes #") {
			m.lines[i] = strings.Replace(line, old, replacement, 1)
		}
	}
}

var declaredName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`@("[^"]*"|[^ (]+)`) })

// importThroughGOT works round an x86-64 back end that addresses everything directly
// on Windows, but for one case: with tagged globals, it loads the address of a
// dso_local variable from the GOT. So each external is declared as one. A call to
// it is still a call.
func (m *irModule) importThroughGOT() {
	imports := false
	for i, line := range m.lines {
		if isExternal(line) {
			linkage := "external"
			if slices.Contains(keywordsOf(line), "extern_weak") {
				linkage = "extern_weak"
			}
			m.lines[i] = declaredName().FindString(line) + " = " + linkage + " dso_local global [0 x i8]\n"
			imports = true
		}
	}
	if imports {
		m.editAttributes(`"target-features"="`, `"target-features"="+tagged-globals,`)
	}
}

// variadic matches the line of a variadic function, or of a call to one, up to the
// place for a calling convention.
var variadic = sync.OnceValue(func() *regexp.Regexp {
	const keywords = `(?: (?:!dbg !\d+|private|internal|available_externally|linkonce(?:_odr)?|weak(?:_odr)?|extern_weak|dso_local|hidden|protected` +
		`|fast|nnan|ninf|nsz|arcp|contract|afn|reassoc)\b)*`
	return regexp.MustCompile(`^((?:define|declare| +(?:%\S+ = )?(?:\w*tail )?(?:call|invoke))` + keywords + `) `)
})

// keepWindowsVariadics marks the only functions that AArch64 Windows calls in its
// own way. It also keeps Windows' habit of touching each new page of the stack.
func (m *irModule) keepWindowsVariadics() {
	for i, line := range m.lines {
		if strings.Contains(line, "...)") && !strings.Contains(line, " @llvm.") && !strings.Contains(line, " asm ") {
			m.lines[i] = variadic().ReplaceAllString(line, "$1 win64cc ")
			m.restoresX18 = m.restoresX18 || strings.HasPrefix(line, "define ")
		}
	}
	m.editAttributes(`"target-features"=`, `"probe-stack"="inline-asm" "target-features"=`)
}
