//go:build linux && amd64

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

var (
	docBlock    = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	docFileName = regexp.MustCompile(`^(?:/\*|//|#) ([\w.-]+\.\w+|Makefile)(?: \*/)?\n`)
	buildsGo    = regexp.MustCompile(`\bgo (run|build)\b`)
)

// TestDocs follows each page in an empty folder. A block whose first line is a comment
// with a file's name becomes that file. In a console block, each command must print
// what the page shows, where "..." stands for anything, or succeed if it shows nothing.
// Go programs are built against this checkout, which is $CLONE.
func TestDocs(t *testing.T) {
	testenv.Need(t, "gcc", "g++", "gdb", "clang-19", "mipsel-linux-gnu-gcc", "arm-none-eabi-gcc", "qemu-system-arm",
		testenv.LibDir+"/libsqlite3.a", testenv.LibDir+"/libgsl.so", testenv.LibDir+"/libpng16.a")
	pages, _ := filepath.Glob(filepath.Join(testenv.Root(), "docs/*.md"))
	shared := t.TempDir()
	env := append(os.Environ(), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"), "CLONE="+testenv.Root(),
		"XDG_CACHE_HOME="+shared, "GOCACHE="+strings.TrimSpace(testenv.Run(t, "go", "env", "GOCACHE")),
		"CGO_ENABLED=0", "MAKEFLAGS=", "MAKELEVEL=", "GITHUB_STEP_SUMMARY=")
	for _, page := range append(pages, filepath.Join(testenv.Root(), "README.md")) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			content := string(testenv.Read(t, page))
			checkLinks(t, page, content)
			r := &docReader{T: t, dir: t.TempDir(), shared: shared, env: env}
			r.read(content)
		})
	}
}

// A docReader does what one page says.
type docReader struct {
	*testing.T
	// dir is the page's own folder, and shared is that of all pages.
	dir, shared string
	env         []string
	// unbuilt is a Go program that the page has shown, and not built since.
	unbuilt string
}

func (r *docReader) read(content string) {
	for _, block := range docBlock.FindAllStringSubmatch(content, -1) {
		language, body := block[1], block[2]
		if name := docFileName.FindStringSubmatch(body); name != nil {
			if language == "go" {
				r.runUnbuilt()
				r.unbuilt = name[1]
			}
			must.Do(os.WriteFile(filepath.Join(r.dir, name[1]), []byte(body), 0o644))
		} else if language == "console" {
			for _, exchange := range strings.Split("\n"+body, "\n$ ")[1:] {
				r.follow(exchange)
			}
		}
	}
	r.runUnbuilt()
}

func (r *docReader) runUnbuilt() {
	if r.unbuilt != "" {
		r.follow("go run " + r.unbuilt + " >/dev/null")
	}
}

func (r *docReader) follow(exchange string) {
	command, shown, _ := strings.Cut(strings.ReplaceAll(exchange, "\\\n", " "), "\n")
	r.addSamples(command)
	if buildsGo.MatchString(command) {
		r.unbuilt = ""
		r.requireCheckout()
	}
	cmd := exec.Command("sh", "-c", command)
	cmd.Dir, cmd.Env = r.dir, r.env
	output, err := cmd.CombinedOutput()
	shown = strings.TrimSpace(shown)
	pattern := regexp.MustCompile(`(?s)^` + strings.ReplaceAll(regexp.QuoteMeta(shown), `\.\.\.`, ".*") + `$`)
	if !pattern.MatchString(strings.TrimSpace(string(output))) || (shown == "" || shown == "...") && err != nil {
		r.Fatalf("$ %s\n%s\n(%v) but the page shows:\n%s", command, output, err, shown)
	}
}

// requireCheckout makes a workspace with this checkout, unless the page has pointed its module at it.
func (r *docReader) requireCheckout() {
	module, _ := os.ReadFile(filepath.Join(r.dir, "go.mod"))
	if !strings.Contains(string(module), testenv.Root()) {
		r.follow(`test -e go.work || go work init "$CLONE"; test ! -e go.mod || go work use .`)
	}
}

func checkLinks(t *testing.T, page, content string) {
	for _, link := range regexp.MustCompile(`\]\(([\w./-]*)(?:#([\w-]+))?\)`).FindAllStringSubmatch(content, -1) {
		target, anchor := page, link[2]
		if link[1] != "" {
			target = filepath.Join(filepath.Dir(page), link[1])
		}
		if _, err := os.Stat(target); err != nil {
			t.Error(err)
		} else if anchor != "" && !slices.Contains(anchorsOf(string(testenv.Read(t, target))), anchor) {
			t.Errorf("%s has no heading for #%s", target, anchor)
		}
	}
}

// anchorsOf names a page's headings as GitHub does.
func anchorsOf(content string) (anchors []string) {
	prose := docBlock.ReplaceAllString(content, "")
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(prose, -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}
