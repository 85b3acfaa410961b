// Package prototype reads C functions' prototypes from DWARF, and checks Go types against them.
package prototype

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"fmt"
	"slices"
	"strings"

	"tenon/internal/link"
	"tenon/internal/object"
	"tenon/internal/text"
)

// A File is a loaded object or shared object that has debug information. Nothing is read
// until a prototype is asked for.
type File struct {
	Name string
	Data []byte
	// Sections of an object have the addresses that the link gave them.
	Sections []object.Section
	// Source holds Data, unless something else does.
	Source object.Mapping

	isObject bool
	symbols  map[uint64][]string // the functions at each address
	debug    *dwarf.Data
	units    []*unit
}

// Described reports whether a file has debug information.
func Described(f *object.File) bool {
	for i := len(f.Sections) - 1; i > 0; i-- {
		s := &f.Sections[i]
		if s.Flags&elf.SHF_ALLOC == 0 && s.Type != elf.SHT_GROUP && !s.IsRelocs() && f.SectionName(s) == ".debug_info" {
			return true
		}
	}
	return false
}

// A Prototype is a function's name and type.
type Prototype struct {
	name string
	*Type
}

// Find returns the prototype of the function with that name and unbiased address, or nil if
// the file does not have it in full.
func (f *File) Find(name string, addr uint64) (found *Prototype, err error) {
	if f.Source.Changed() {
		return nil, text.ErrorIn(f.Name, "%w", object.ErrChanged)
	}
	defer survive(&err)
	err = object.Guard(func() (err error) {
		found, err = f.find(link.BareName(name), addr)
		return err
	})
	if err != nil {
		return nil, text.ErrorIn(f.Name, "cannot read debug information: %w", err)
	}
	return found, nil
}

// survive makes an error of a panic. The standard readers are not meant for damaged files.
func survive(err *error) {
	if p := recover(); p != nil {
		*err = fmt.Errorf("the debug information is damaged: %v", p)
	}
}

func (f *File) find(name string, addr uint64) (*Prototype, error) {
	if err := f.readSymbols(); err != nil {
		return nil, err
	}
	// The name tells an object's function from one in a section that the link has dropped.
	if f.symbols[addr] == nil || f.isObject && !slices.Contains(f.symbols[addr], name) {
		return nil, nil
	}
	if err := f.readDWARF(); err != nil {
		return nil, err
	}
	var units []*unit
	for _, u := range f.units {
		// In an object, they have no addresses yet.
		if f.isObject || slices.ContainsFunc(u.ranges, func(r [2]uint64) bool { return addr-r[0] < r[1]-r[0] }) {
			if err := f.readUnit(u); err != nil {
				return nil, err
			}
			units = append(units, u)
		}
	}
	for _, alias := range append([]string{name}, f.symbols[addr]...) {
		var candidates []definition
		for _, u := range units {
			candidates = append(candidates, u.functions[alias]...)
		}
		if len(candidates) > 1 {
			return nil, nil // static functions of several units
		}
		if len(candidates) == 1 && candidates[0].unit.hasTypes {
			r := typeReader{debug: f.debug, seen: map[dwarf.Offset]*Type{}, isC: candidates[0].unit.isC}
			return &Prototype{alias, r.typeAt(candidates[0].offset)}, r.err
		}
	}
	return nil, nil
}

func (f *File) readSymbols() error {
	if f.symbols != nil {
		return nil
	}
	file, err := object.Parse(f.Name, f.Data)
	if err != nil {
		return err
	}
	table, err := file.Symbols(elf.SHT_SYMTAB)
	f.symbols, f.isObject = map[uint64][]string{}, file.Type == elf.ET_REL
	for i := 1; i < table.Len() && err == nil; i++ {
		s := table.At(i)
		if s.Type() != elf.STT_FUNC || s.Section == object.SectionUndefined || s.Section >= uint32(len(f.Sections)) {
			continue
		}
		addr := s.Value
		if f.isObject {
			addr += f.Sections[s.Section].Addr
		}
		f.symbols[addr] = append(f.symbols[addr], strings.Clone(link.BareName(table.Name(s))))
	}
	return err
}

// largestExpansion is how many times its size a file's sections may take once they are uncompressed.
const largestExpansion = 64

func (f *File) readDWARF() error {
	if f.debug != nil {
		return nil
	}
	file, err := elf.NewFile(bytes.NewReader(f.Data))
	if err != nil {
		return err
	}
	for _, s := range file.Sections {
		if s.Flags&elf.SHF_COMPRESSED != 0 && s.Size > largestExpansion*uint64(len(f.Data)) {
			return fmt.Errorf("a compressed section claims %d bytes", s.Size)
		}
	}
	debug, err := file.DWARF()
	if err != nil {
		return err
	}
	var units []*unit
	for r := debug.Reader(); ; r.SkipChildren() {
		top, err := r.Next()
		if err != nil {
			return err
		}
		if top == nil {
			f.debug, f.units = debug, units
			return nil
		}
		ranges, _ := debug.Ranges(top)
		units = append(units, &unit{top: top, ranges: ranges})
	}
}

// A unit is what one run of the compiler has defined.
type unit struct {
	top       *dwarf.Entry
	ranges    [][2]uint64
	functions map[string][]definition // nil until it has been read
	hasTypes  bool                    // which -g1 leaves out
	isC       bool
}

type definition struct {
	unit   *unit
	offset dwarf.Offset
}

func (f *File) readUnit(u *unit) error {
	const c89, c, c99, c11, c17, assembly = 1, 2, 0xc, 0x1d, 0x2c, 0x8001
	language, _ := u.top.Val(dwarf.AttrLanguage).(int64)
	if u.functions != nil || language == assembly || !u.top.Children {
		return nil
	}
	u.functions = map[string][]definition{}
	u.isC = slices.Contains([]int64{c89, c, c99, c11, c17}, language)
	r := f.debug.Reader()
	r.Seek(u.top.Offset)
	for depth := 0; ; {
		e, err := r.Next()
		if e == nil || err != nil {
			return err
		}
		switch {
		case e.Tag == 0:
			depth--
		case e.Children && (depth == 0 || e.Tag == dwarf.TagNamespace):
			depth++
		default:
			f.note(u, e)
			r.SkipChildren()
		}
		if depth <= 0 {
			return nil
		}
	}
}

func (f *File) note(u *unit, e *dwarf.Entry) {
	u.hasTypes = u.hasTypes || e.Tag == dwarf.TagBaseType
	if e.Tag != dwarf.TagSubprogram || e.Val(dwarf.AttrLowpc) == nil && e.Val(dwarf.AttrRanges) == nil {
		return
	}
	chain := origins(f.debug, e)
	u.hasTypes = u.hasTypes || value(chain, dwarf.AttrPrototyped) != nil || value(chain, dwarf.AttrType) != nil
	name, ok := value(chain, dwarf.AttrLinkageName).(string)
	if !ok {
		name, _ = value(chain, dwarf.AttrName).(string)
	}
	// The copies that the compiler has specialised have one origin.
	d := definition{u, e.Offset}
	if origin, ok := e.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset); ok {
		d.offset = origin
	}
	if !slices.Contains(u.functions[name], d) {
		u.functions[name] = append(u.functions[name], d)
	}
}

// origins returns an entry, and those from which it takes the attributes that it lacks.
func origins(debug *dwarf.Data, e *dwarf.Entry) (chain []*dwarf.Entry) {
	const longest = 8
	for e != nil && len(chain) < longest {
		chain = append(chain, e)
		next, ok := e.Val(dwarf.AttrAbstractOrigin).(dwarf.Offset)
		if !ok {
			next, ok = e.Val(dwarf.AttrSpecification).(dwarf.Offset)
		}
		if !ok {
			break
		}
		r := debug.Reader()
		r.Seek(next)
		e, _ = r.Next()
	}
	return chain
}

func value(chain []*dwarf.Entry, attribute dwarf.Attr) any {
	for _, e := range chain {
		if v := e.Val(attribute); v != nil {
			return v
		}
	}
	return nil
}
