package stubs

import (
	"cmp"
	"debug/elf"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/object"
)

// Names that the sources in resolver/ use.
const (
	resolverPrefix = "tenon_stubs1_"
	slotSection    = "tenon_slots1"
	exportSection  = "tenon_exports1" // exported stubs, which the resolver must tell from real functions
	valueSection   = ".rodata.tenon"  // a module's file name, or a system call's number
)

var (
	//go:embed resolver/amd64.a
	amd64Parts []byte
	//go:embed resolver/arm64.a
	arm64Parts []byte
)

// machine is an architecture that has stubs.
type machine struct {
	*arch.Arch
	goarch, uname string
	parts         []byte // an archive of the resolver and the templates
	linuxWrite    int64  // the number of write, by which another machine's header shows
}

func machines() [2]machine {
	return [2]machine{
		{arch.X86_64, "amd64", "x86_64", amd64Parts, 1},
		{arch.AArch64, "arm64", "aarch64", arm64Parts, 64},
	}
}

// template is one of the embedded objects.
type template struct {
	*object.File
	symbols object.Symbols
}

func parseTemplate(name string, data []byte) *template {
	f := must(object.Parse(name, data))
	return &template{f, must(f.Symbols(elf.SHT_SYMTAB))}
}

// must is for the embedded objects, which no input can damage.
func must[T any](v T, err error) T {
	if err != nil {
		panic(fmt.Errorf("stubs: embedded object: %w", err))
	}
	return v
}

func (m *machine) templates() map[string]*template {
	templates := map[string]*template{}
	for member, err := range must(object.ParseArchive(m.goarch, m.parts)).Members() {
		templates[member.Name] = parseTemplate(member.Name, must(member.Data, err))
	}
	return templates
}

// instantiate returns a copy of the template as an archive member, with some symbols
// renamed and other contents in one section.
func (t *template) instantiate(name string, renames map[string]string, section string, contents []byte) object.OutputMember {
	member := object.OutputMember{Name: name}
	e := must(object.Edit(t.Name, t.Data))
	for i := range e.Symbols {
		s := &e.Symbols[i]
		s.Name = cmp.Or(renames[s.Name], s.Name)
		if s.Bind() != elf.STB_LOCAL && s.Section != object.SectionUndefined {
			member.Symbols = append(member.Symbols, s.Name)
		}
	}
	e.Sections[e.Find(section)].Data = contents // the null section, if there is none, is not written
	member.Data = e.Bytes()
	return member
}

// A mould is a function's member with blanks for its names. Functions whose names
// take the same room differ in nothing else, so each is a copy and a few stores.
type mould struct {
	data []byte
	// These are offsets in data.
	symbol, module, slotName int
}

// room is the bytes that a function's names take in its slot and in the symbol table.
type room struct{ slot, symbol int32 }

// roomFor returns a function's room, given the size of a struct slot.
func roomFor(f *function, slotSize int) room {
	inSlot := int(object.AlignUp(uint64(slotSize+len(f.sought())+len(f.version)+2), 8)) - slotSize
	return room{int32(inSlot), int32(max(inSlot, len(f.name)))}
}

func (t *template) mould(r room, moduleNameLength int) *mould {
	slot := t.Bytes(t.Section(slotSection))
	blanks := map[string]string{
		"FUNCTION": strings.Repeat("f", int(r.symbol)),
		"MODULE":   strings.Repeat("m", moduleNameLength),
	}
	contents := slices.Concat(slot, make([]byte, r.slot))
	made := parseTemplate(t.Name, t.instantiate("", blanks, slotSection, contents).Data)
	m := &mould{data: made.Data, slotName: int(made.Section(slotSection).Offset) + len(slot)}
	for i := range t.symbols.Len() {
		offset := int(made.Section(".strtab").Offset) + int(made.symbols.At(i).NameOffset)
		switch t.symbols.Name(t.symbols.At(i)) {
		case "FUNCTION":
			m.symbol = offset
		case "MODULE":
			m.module = offset
		}
	}
	clear(m.data[m.symbol:][:r.symbol])
	return m
}

// fill writes a function's names into a copy of the mould's data.
func (m *mould) fill(data []byte, f *function, moduleSymbol string) {
	copy(data[m.symbol:], f.name)
	copy(data[m.module:], moduleSymbol)
	copy(data[m.slotName:], f.sought())
	copy(data[m.slotName+len(f.sought())+1:], f.version)
}
