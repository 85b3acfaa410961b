package tenon

import (
	"cmp"
	"debug/elf"
	"maps"
	"slices"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/link"
	"tenon/internal/memory"
	"tenon/internal/native/image"
	"tenon/internal/object"
)

// Info says what a file is, needs and offers.
type Info struct {
	File string `json:"file"`
	// Kind is "object", "archive", "ERL module", "shared object" or "executable".
	Kind    string `json:"kind"`
	Machine string `json:"machine"`
	// ID is an ERL module's erl_id, or a shared object's soname.
	ID string `json:"id,omitempty"`
	// Version and Copyright are an ERL module's.
	Version   string `json:"version,omitempty"`
	Copyright string `json:"copyright,omitempty"`
	// Dependencies are the ids of the modules that it asks for.
	Dependencies []string `json:"dependencies,omitempty"`
	// Members are the files in an archive.
	Members []string `json:"members,omitempty"`
	// Needs leaves out what one member of an archive gets from another.
	Needs  []Need  `json:"needs"`
	Offers []Offer `json:"offers"`
}

// A Need is a symbol that a file refers to and does not define.
type Need struct {
	Name string `json:"name"`
	// Weak is set if the file can do without it.
	Weak bool `json:"weak,omitempty"`
}

// An Offer is a symbol that a file defines for other modules.
type Offer struct {
	Name string `json:"name"`
	// Kind is "function", "variable", "thread-local" or "constant".
	Kind string `json:"kind"`
	Size uint64 `json:"size"`
	Weak bool   `json:"weak,omitempty"`
}

// Inspect describes an ELF file or archive for any machine. It runs none of its code.
func Inspect(s Source) (*Info, error) {
	var files reader
	defer files.Close()
	survey := survey{Info: Info{File: s.name}, needs: map[string]bool{}}
	err := object.Guard(func() error {
		in, _, err := files.input(s)
		if err != nil {
			return err
		}
		if object.IsArchive(in.Data) {
			err = survey.addArchive(in.Name, in.Data, in.Open)
		} else {
			err = survey.addFile(in.Name, in.Data)
		}
		survey.finish()
		return err
	})
	if err != nil {
		return nil, err
	}
	return &survey.Info, nil
}

// survey gathers an Info. Until finish, its symbols' names point into the input.
type survey struct {
	Info
	file    object.File
	needs   map[string]bool // true if some reference is strong
	defined []surveyed
}

type surveyed struct {
	Offer
	private bool
}

func (s *survey) addArchive(name string, data []byte, open func(string) ([]byte, error)) error {
	a, err := object.ParseArchive(name, data)
	if err != nil {
		return err
	}
	a.Open, s.defined = open, make([]surveyed, 0, a.IndexLen())
	err = a.EachObject(func(m object.Member) error {
		s.Members = append(s.Members, strings.Clone(m.Name))
		return s.addFile(a.Path(m), m.Data)
	})
	s.Kind = "archive"
	return err
}

func (s *survey) addFile(name string, data []byte) error {
	f := &s.file
	if err := f.Parse(name, data); err != nil {
		return err
	}
	// The object that tenon bind makes for Go's linker is only a wrapper.
	if inner := f.Section(image.Section); inner != nil && f.Type == elf.ET_REL {
		if err := f.Parse(name, f.Bytes(inner)); err != nil {
			return err
		}
	}
	s.Machine = cmp.Or(s.Machine, arch.Describe(&f.Header))
	symbols, dynamic, err := s.describe(f)
	if err != nil {
		return err
	}
	s.defined = slices.Grow(s.defined, symbols.Len()-symbols.FirstGlobal)
	for i := max(symbols.FirstGlobal, 1); i < symbols.Len(); i++ {
		entry := symbols.At(i)
		name, weak := symbols.Name(entry), entry.Bind() == elf.STB_WEAK
		if dynamic != nil {
			version, isDefault := dynamic.Version(i)
			if name == version {
				continue // only names the version
			}
			if version != "" && (!isDefault || entry.Section == object.SectionUndefined) {
				name += "@" + version
			}
		}
		switch {
		case entry.Bind() == elf.STB_LOCAL:
		case name == object.SlimLTOMarker:
			return f.SlimLTO()
		case entry.Section == object.SectionUndefined:
			if strong, seen := s.needs[name]; !seen || !strong && !weak {
				s.needs[name] = !weak
			}
		default:
			private := entry.Hidden() || s.Kind == "ERL module" && erlFormat.keepsPrivate(name)
			s.defined = append(s.defined, surveyed{Offer{name, offerKind(f, entry), entry.Size, weak}, private})
		}
	}
	return nil
}

// describe notes what kind of file it is, and returns its symbols.
func (s *survey) describe(f *object.File) (symbols object.Symbols, dynamic *object.Dynamic, err error) {
	switch {
	case f.Type == elf.ET_REL && f.Name == s.File && isERL(f):
		s.Kind, err = "ERL module", s.describeERL(f)
	case f.Type == elf.ET_REL:
		s.Kind = "object"
	case f.Type == elf.ET_EXEC && f.SegmentOfType(elf.PT_DYNAMIC) == nil:
		s.Kind = "executable"
	case f.Type == elf.ET_EXEC || f.Type == elf.ET_DYN:
		if dynamic, err = f.Dynamic(); err != nil {
			return symbols, nil, err
		}
		s.Kind, s.ID = "shared object", strings.Clone(dynamic.Soname)
		if dynamic.IsExecutable() {
			s.Kind = "executable"
		}
		for _, name := range dynamic.Needed {
			s.Dependencies = append(s.Dependencies, strings.Clone(name))
		}
		return dynamic.Symbols, dynamic, nil
	default:
		err = f.Errorf("is %s, expected an object, an archive or a shared object", f.Kind())
	}
	if err == nil {
		symbols, err = f.Symbols(elf.SHT_SYMTAB)
	}
	return symbols, nil, err
}

// describeERL links the module in a buffer, since its description is made of pointers.
func (s *survey) describeERL(f *object.File) error {
	config := link.Config{Lookup: link.AllLate, PageSize: memory.CodeAlign}
	plan, err := link.NewPlan(config, []link.Input{{Name: f.Name, Data: f.Data}})
	if err != nil {
		return err
	}
	if plan.Filled > MaxMemorySize {
		return f.Errorf("needs more than the limit of %d MiB of memory", MaxMemorySize>>20)
	}
	noBlock := func(tls link.TLS) ([][2]uint64, error) { return make([][2]uint64, len(tls.Requests)), nil }
	buffer := make([]byte, plan.Filled)
	image, err := plan.Apply(buffer, plan.Align, noBlock)
	if err != nil {
		return err
	}
	at := link.Placement{Base: plan.Align, DataAddr: plan.Align, DataSize: plan.Size} // with what the buffer leaves out
	described, err := describeERL(image.Symbols, buffer, at, f.Format)
	if err != nil {
		return f.Errorf("%w", err)
	}
	s.ID, s.Version, s.Copyright, s.Dependencies = described.ID, described.Version, described.Copyright, described.Dependencies
	return nil
}

func offerKind(f *object.File, s object.Symbol) string {
	inCode := uint64(s.Section) < uint64(len(f.Sections)) && f.Sections[s.Section].Flags&elf.SHF_EXECINSTR != 0
	switch kind := s.Type(); {
	case kind == elf.STT_TLS:
		return "thread-local"
	case kind == elf.STT_FUNC || kind == object.TypeIFunc || kind == elf.STT_NOTYPE && inCode:
		return "function"
	case s.Section == object.SectionAbsolute:
		return "constant"
	}
	return "variable"
}

// finish lists the first definition of each name, and the needs that none meets.
func (s *survey) finish() {
	// Side by side, the names are much quicker to sort than where the input has them.
	var names object.Arena
	order := make([]int32, len(s.defined))
	for i := range s.defined {
		order[i], s.defined[i].Name = int32(i), names.Keep(s.defined[i].Name)
	}
	slices.SortFunc(order, func(a, b int32) int { return cmp.Or(strings.Compare(s.defined[a].Name, s.defined[b].Name), int(a-b)) })
	s.Offers = make([]Offer, 0, len(order))
	for _, i := range slices.CompactFunc(order, func(a, b int32) bool { return s.defined[a].Name == s.defined[b].Name }) {
		delete(s.needs, s.defined[i].Name)
		if !s.defined[i].private {
			s.Offers = append(s.Offers, s.defined[i].Offer)
		}
	}
	delete(s.needs, "_GLOBAL_OFFSET_TABLE_")
	s.Needs = make([]Need, 0, len(s.needs))
	for _, name := range slices.Sorted(maps.Keys(s.needs)) {
		s.Needs = append(s.Needs, Need{names.Keep(name), !s.needs[name]})
	}
}
