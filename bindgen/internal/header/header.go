// Package header finds out what C headers declare. The C compiler does the understanding: it
// compiles a probe for each name, and the object then has its type, its symbol or its value.
package header

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"tenon/bindgen/internal/cc"
)

// Config is what to read.
type Config struct {
	// Target is the bare compiler, and Compiler has the user's flags too.
	Target, Compiler cc.Compiler
	Headers          []string
	// IsMain reports whether the library itself, rather than a dependency, defines a symbol.
	IsMain func(symbol string) bool
}

// A Header is what the named headers, and the library's own that they include, declare.
type Header struct {
	Symbols   []*Symbol
	Types     []*Type // those that have a tag or are typedefs
	Constants []Constant
	// LeftOut are the names that cannot be used from outside C.
	LeftOut []Omission

	compiler cc.Compiler
	files    map[string]*file
}

// A Symbol is a function or a variable.
type Symbol struct {
	Name string
	// Declared differs from Name if that is a macro which stands for it.
	Declared string
	// Linked is the name that a library must define, or "" if the header has the definition.
	Linked string
	Type   *Type
	// Parameters are the names of some or all, with "" for those that have none.
	Parameters    []string
	Text, Comment string
	// Follows is the symbol whose comment is probably about this one too, or nil.
	Follows *Symbol
}

// A Constant is an enumerator, or a macro that has a value.
type Constant struct {
	Name, Comment string
	// Literal is the value as Go spells it.
	Literal string
	// Enum is set for an enumerator, and Pointer for an integer that is cast to one.
	Enum, Pointer *Type
}

// An Omission is a name with the reason why it is left out.
type Omission struct{ Name, Reason string }

// Compiler returns the compiler, set to include the headers before any source.
func (h *Header) Compiler() cc.Compiler { return h.compiler }

func (h *Header) omit(name, reason string) { h.LeftOut = append(h.LeftOut, Omission{name, reason}) }

// Read reads headers. If they do not compile, the error is a *cc.Error.
func Read(c Config) (*Header, error) {
	h := &Header{compiler: c.Compiler.With("-w"), files: map[string]*file{}}
	for _, header := range c.Headers {
		h.compiler = h.compiler.With("-include", header)
	}
	if _, _, err := h.compiler.With("-fsyntax-only", "-xc", "-").Run(""); err != nil {
		return nil, err
	}
	output, err := h.compiler.With("-dD", "-dI").Preprocess("")
	if err != nil {
		return nil, err
	}
	l := h.list(string(output))
	found := declarations(l.tokens)
	if err := h.findOwn(c, found); err != nil {
		return nil, err
	}
	// Each error must be reported, and at the line of its probe.
	p := prober{Header: h, listing: l, compiler: h.compiler.With("-ftrack-macro-expansion=0")}
	if l.defined["__clang__"] != nil {
		p.compiler = h.compiler.With("-ferror-limit=0")
	}
	p.addDeclarations(found)
	if err := p.addMacros(); err != nil {
		return nil, err
	}
	data, err := p.compile()
	if err != nil {
		return nil, err
	}
	return h, p.read(data)
}

// read takes the answers from the probes' object.
func (p *prober) read(data []byte) error {
	f, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return fmt.Errorf("%s does not make ELF objects: %w", p.compiler[0], err)
	}
	sections, err := f.DWARF()
	if err != nil {
		return fmt.Errorf("reading the debug information from %s: %w", p.compiler[0], err)
	}
	d, err := p.readDebugInfo(sections)
	if err != nil {
		return err
	}
	types := map[string]*Type{}
	for _, n := range d.top {
		if name := n.name(); n.Tag == dwarf.TagVariable && strings.HasPrefix(name, probePrefix) {
			types[name] = d.typeOf(n)
		}
	}
	for _, n := range d.top {
		if kinds[n.Tag] != Void && d.placeOf(n).isOwn() {
			p.addType(d.convert(n))
		}
	}
	d.fillRecords()
	values, err := readValues(data)
	if err != nil {
		return err
	}
	for _, probe := range slices.Concat(p.macros, p.symbols) {
		if probe.failure != "" {
			p.omit(probe.subject, probe.failure)
		} else if types[probe.name] == nil {
			return fmt.Errorf("%s gave no debug information for %s", p.compiler[0], probe.subject)
		} else {
			probe.answer(types[probe.name], values[probe.name])
		}
	}
	p.addAliases()
	p.addEnumerators()
	return nil
}

func (p *prober) addType(t *Type) {
	if d := p.typedefs[t.Name]; t.Kind == Typedef && d != nil {
		t.Comment = d.comment()
		if !hasWord(d.tokens, "{") {
			t.Text = d.text()
		}
	}
	if t.Kind == Enum {
		p.enums = append(p.enums, t)
	}
	if t.Name != "" {
		p.Types = append(p.Types, t)
	}
}

// addEnumerators adds those that no macro hides.
func (p *prober) addEnumerators() {
	places := map[string]place{}
	for _, t := range slices.Backward(p.tokens) {
		if t.isOwn() {
			places[t.text] = t.place
		}
	}
	for _, t := range p.enums {
		last := t.place
		for _, e := range t.enumerators {
			if _, hidden := p.expansions[e.Name]; !hidden {
				e.Comment = last.advance(places[e.Name])
				p.Constants = append(p.Constants, e)
			}
		}
	}
}
