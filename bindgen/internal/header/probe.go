package header

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"tenon/bindgen/internal/cc"
)

const probePrefix = "tenon_probe_"

// A probe is a line of C that defines a variable, to ask about a subject.
type probe struct {
	name, subject, line string
	// refusal is what an error in the line means, and failure is set once there is one.
	refusal, failure string
	answer           func(*Type, value)
}

type prober struct {
	*Header
	*listing
	compiler        cc.Compiler
	macros, symbols []*probe
	enums           []*Type
	typedefs        map[string]*declaration
	// expansions has each own macro without parameters, but for one that stands for itself.
	expansions map[string][]token
	// aliases are the macros that stand for a function or a variable.
	aliases []*macro
	// last is where the latest symbol ends.
	last place
}

// retry runs the compiler on some probes, and again without those that it refuses.
func retry(probes []*probe, start string, run func(source string) ([]byte, error)) ([]byte, error) {
	const file = "tenon-probes"
	complaint := regexp.MustCompile(`(?m)^` + file + `:(\d+):(?:\d+:)? error: (.*)`)
	for {
		var source strings.Builder
		source.WriteString(start)
		for i, p := range probes {
			if p.failure == "" {
				fmt.Fprintf(&source, "%s\n", strings.Replace(p.line, "@", fmt.Sprintf("#line %d %q\n", i+1, file), 1))
			}
		}
		output, err := run(source.String())
		failed, ok := errors.AsType[*cc.Error](err)
		if !ok {
			return output, err
		}
		progress := false
		for _, m := range complaint.FindAllStringSubmatch(failed.Message, -1) {
			if line, _ := strconv.Atoi(m[1]); line >= 1 && line <= len(probes) && probes[line-1].failure == "" {
				p := probes[line-1]
				p.failure, progress = cmp.Or(p.refusal, "the compiler says: "+m[2]), true
			}
		}
		if !progress {
			return nil, err
		}
	}
}

func (p *prober) compile() ([]byte, error) {
	debug := p.compiler.With("-gdwarf-5", "-g2", "-gno-split-dwarf", "-fno-eliminate-unused-debug-types")
	return retry(slices.Concat(p.macros, p.symbols), "int "+probePrefix+" = 1;\n", debug.Compile)
}

func (p *prober) addDeclarations(found []*declaration) {
	p.typedefs = map[string]*declaration{}
	seen := map[string]bool{}
	for _, d := range found {
		switch {
		case !d.tokens[0].isOwn() || seen[d.name]:
		case hasWord(d.tokens, "typedef"):
			p.typedefs[d.name] = d
		case hasWord(d.tokens, "__thread", "_Thread_local"):
			p.omit(d.name, "it is thread-local, and goroutines move between threads")
		case hasWord(d.attributes, "ms_abi", "__ms_abi__", "returns_twice", "__returns_twice__"):
			p.omit(d.name, "it does not follow the usual calling convention")
		default:
			p.addSymbol(d)
		}
		seen[d.name] = seen[d.name] || d.tokens[0].isOwn()
	}
}

func (p *prober) addSymbol(d *declaration) {
	name := probePrefix + "symbol_" + d.name
	line := fmt.Sprintf("#undef %s\n@__typeof__(%[1]s) *const %s = &%[1]s;", d.name, name)
	p.symbols = append(p.symbols, &probe{name: name, subject: d.name, line: line, answer: func(t *Type, v value) {
		s := &Symbol{
			Name: d.name, Declared: d.name, Linked: v.undefined, Type: t.Plain().Of,
			Parameters: d.parameters, Text: d.text(), Comment: d.comment(),
		}
		if before := p.last; s.Comment == "" && before.file == d.tokens[0].file && before.line+1 == d.tokens[0].line {
			previous := p.Symbols[len(p.Symbols)-1]
			if s.Follows = previous.Follows; strings.Count(previous.Comment, "\n") > 1 {
				s.Follows = previous
			}
		}
		p.Symbols, p.last = append(p.Symbols, s), d.tokens[len(d.tokens)-1].place
	}})
}

const notConstant = "it is a macro that is not a constant"

// expand has the preprocessor expand some macros.
func (p *prober) expand(macros []*macro) (map[string][]token, error) {
	const mark = probePrefix + "expansion"
	var probes []*probe
	for _, m := range macros {
		probes = append(probes, &probe{line: fmt.Sprintf("@%s %q tenon_alone(%[2]s)", mark, m.name)})
	}
	// As an argument, a macro that leaves a bracket open cannot take in the lines after it.
	start := "#define tenon_alone(...) __VA_ARGS__\n"
	// What depends on the time or the place is no constant.
	for _, name := range []string{"DATE", "TIME", "TIMESTAMP", "COUNTER", "LINE", "FILE", "FILE_NAME", "BASE_FILE"} {
		start += "#undef __" + name + "__\n"
	}
	output, err := retry(probes, start, p.compiler.Preprocess)
	_, lines, _ := strings.Cut(string(output), mark)
	expansions := map[string][]token{}
	for part := range strings.SplitSeq(lines, mark) {
		if tokens := p.list(part).tokens; len(tokens) > 0 {
			expansions[strings.Trim(tokens[0].text, `"`)] = tokens[1:]
		}
	}
	return expansions, err
}

func (p *prober) addMacros() (err error) {
	declared, known := map[string]bool{}, map[string]bool{}
	for _, s := range p.symbols {
		declared[s.subject] = true
	}
	for _, t := range p.tokens {
		known[t.text] = true
	}
	var macros []*macro
	for _, m := range p.listing.macros {
		switch {
		case !m.isOwn() || p.defined[m.name] != m || m.isEmpty || declared[m.name]:
		case m.hasParameters:
			p.omit(m.name, "it is a macro with parameters, which have no types")
		default:
			macros = append(macros, m)
		}
	}
	if p.expansions, err = p.expand(macros); err != nil {
		return err
	}
	for _, m := range macros {
		tokens, expanded := p.expansions[m.name]
		switch text := spell(tokens); {
		case expanded && (text == "" || text == m.name):
			delete(p.expansions, m.name)
		case declared[text]:
			p.aliases = append(p.aliases, m)
		case !mayBeConstant(tokens, known):
			p.omit(m.name, notConstant)
		default:
			p.addMacro(m)
		}
	}
	return nil
}

// mayBeConstant turns away what could derail the compiler, or send it looking for misspellings.
func mayBeConstant(tokens []token, known map[string]bool) bool {
	if len(tokens) == 0 || isAnnotation(tokens[0]) || isOneOf(tokens[0], basicTypes) || len(splitCommas(tokens)) > 1 {
		return false
	}
	depth := 0
	for _, t := range tokens {
		depth += strings.Count("([", t.text) - strings.Count(")]", t.text)
		isKeyword := isQualifier(t) || isOneOf(t, basicTypes+tagged+operators)
		isUnknown := t.isName() && !known[t.text] && !isKeyword && !strings.HasPrefix(t.text, "__builtin_")
		if depth < 0 || strings.Contains("{};", t.text) || isUnknown {
			return false
		}
	}
	return depth == 0
}

// operators include the prefixes of literals.
const operators = " sizeof alignof _Alignof _Generic default real imag L U u u8 "

func (p *prober) addMacro(m *macro) {
	name := probePrefix + "macro_" + m.name
	line := fmt.Sprintf("@const __typeof__(%s) %s = %[1]s;", m.name, name)
	answer := func(t *Type, v value) {
		literal, err := v.literal(t.Plain())
		if err != nil {
			p.omit(m.name, err.Error())
			return
		}
		c := Constant{Name: m.name, Literal: literal, Comment: m.comment()}
		if t.Plain().Kind == Pointer {
			c.Pointer = t
		}
		p.Constants = append(p.Constants, c)
	}
	p.macros = append(p.macros, &probe{name: name, subject: m.name, line: line, refusal: notConstant, answer: answer})
}

// addAliases follows macros such as ICU's, which put a version in each function's name.
func (p *prober) addAliases() {
	byName := map[string]*Symbol{}
	for _, s := range p.Symbols {
		byName[s.Name] = s
	}
	for _, m := range p.aliases {
		if s := byName[spell(p.expansions[m.name])]; s != nil {
			alias := *s
			alias.Name = m.name
			p.Symbols = append(p.Symbols, &alias)
		} else {
			p.omit(m.name, notConstant)
		}
	}
}
