package link

import (
	"cmp"
	"debug/elf"
	"errors"
	"slices"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/object"
	"tenon/internal/text"
)

// input is an object that is part of the link.
type input struct {
	object.File
	table object.Symbols
	// ids has the linker's symbol for each entry of table.
	ids []uint32
	// groupOf has each section's group. Until the layout is done, the section's
	// Addr is its offset in that group, and afterwards its offset in the image.
	groupOf []uint32
	// position is that of its file among the inputs.
	position int
	neutral  bool
}

// resolve reads the inputs and decides which definition each name stands for.
func (p *Plan) resolve(inputs []Input) error {
	if len(inputs) == 0 {
		return errors.New("no input files")
	}
	p.name = cmp.Or(p.config.Name, inputs[0].Name)
	expected, size := 16, 0
	for position, in := range inputs {
		size += min(len(in.Data), 1<<20)
		if !object.IsArchive(in.Data) {
			continue
		}
		a, err := object.ParseArchive(in.Name, in.Data)
		if err != nil {
			return err
		}
		a.Open = in.Open
		p.archives = append(p.archives, archive{Archive: a, position: position, whole: !in.OnDemand})
		expected += a.IndexLen() + a.IndexLen()/8 + 48
	}
	expected = min(expected, 1<<20)
	// A guess: four words for each symbol, and a quarter of the inputs' bytes for their sections and indexes.
	p.scratch.reserve(4*expected + min(size/32, 24<<10) + 256)
	p.symbols = newSymbolTable(expected, &p.scratch)

	for position, in := range inputs {
		if !object.IsArchive(in.Data) {
			if err := p.addInput(&in, position); err != nil {
				return err
			}
		}
	}
	leads := func(in Input) bool { return !in.OnDemand && !object.IsArchive(in.Data) }
	if !p.config.OnlyRoots && !slices.ContainsFunc(inputs, leads) {
		if err := p.addWholeArchives(); err != nil {
			return err
		}
	}
	for _, root := range p.config.Roots {
		p.symbols.all[p.symbols.intern(root)].flags |= required
	}
	return p.offerArchives()
}

func (p *Plan) addInput(in *Input, position int) error {
	o := &p.inputs.take(1)[0]
	o.position, o.neutral = position, in.Neutral
	if in.Parsed != nil {
		o.File = *in.Parsed
		return p.addParsed(o)
	}
	room := asSlice[object.Section](p.scratch.reserve(wordsFor[object.Section](16)))
	o.Sections = room
	if err := o.Parse(in.Name, in.Data); err != nil {
		return err
	}
	if len(o.Sections) <= len(room) {
		o.Sections = take[object.Section](&p.scratch, len(o.Sections)) // where they are already
	}
	return p.addParsed(o)
}

func (p *Plan) addObject(name string, data []byte, position int) error {
	return p.addInput(&Input{Name: name, Data: data}, position)
}

func (p *Plan) addParsed(o *input) (err error) {
	if err := p.checkHeader(&o.File); err != nil {
		return err
	}
	if !o.neutral {
		if p.Arch, err = p.Arch.Including(&o.File); err != nil {
			return err
		}
	}
	if p.Arch.Tighten != nil {
		if err := p.Arch.Tighten(&o.File); err != nil {
			return err
		}
	}
	if o.table, err = o.Symbols(elf.SHT_SYMTAB); err != nil {
		return err
	}
	o.groupOf = take[uint32](&p.scratch, len(o.Sections))
	o.ids = take[uint32](&p.scratch, max(o.table.Len(), 1))
	p.objects = append(p.objects, o)
	if err := p.dropRepeatedGroups(o); err != nil {
		return err
	}
	return p.addSymbols(o)
}

// machineOf returns the machine that a file is for, which must be the expected one
// unless that is nil.
func machineOf(f *object.File, expected *arch.Arch) (*arch.Arch, error) {
	if expected == nil {
		a, err := arch.For(&f.Header)
		if err != nil {
			return nil, f.Errorf("%w", err)
		}
		return a, nil
	}
	if !expected.Runs(&f.Header) {
		return nil, f.Errorf("built for %s, expected %s", arch.Describe(&f.Header), expected.Expected())
	}
	return expected, nil
}

func (p *Plan) checkHeader(f *object.File) (err error) {
	if p.Arch, err = machineOf(f, p.Arch); err != nil {
		return err
	}
	if f.Type != elf.ET_REL {
		return f.Errorf("is %s, expected a relocatable object; compile with -c", f.Kind())
	}
	return nil
}

// dropRepeatedGroups keeps only the first copy of each COMDAT group.
func (p *Plan) dropRepeatedGroups(o *input) error {
	const comdat = 1
	for i := range o.Sections {
		s := &o.Sections[i]
		if s.Type != elf.SHT_GROUP {
			continue
		}
		words := o.Bytes(s)
		if len(words) < 4 || uint64(s.Info) >= uint64(o.table.Len()) {
			return o.Errorf("damaged section group %d", i)
		}
		if o.Uint32(words)&comdat == 0 {
			continue
		}
		if p.comdats == nil {
			p.comdats = make(map[string]struct{}, len(o.Sections)/3)
		}
		known := len(p.comdats)
		if p.comdats[o.symbolName(s.Info)] = struct{}{}; len(p.comdats) > known {
			continue
		}
		for words = words[4:]; len(words) >= 4; words = words[4:] {
			member := o.Uint32(words)
			if uint64(member) >= uint64(len(o.Sections)) {
				return o.Errorf("damaged section group %d: it lists section %d of %d", i, member, len(o.Sections))
			}
			o.Sections[member].Flags &^= elf.SHF_ALLOC
		}
	}
	return nil
}

// symbolName is the name of an entry of the object's table, or of its section.
func (o *input) symbolName(index uint32) string {
	if uint64(index) >= uint64(o.table.Len()) {
		return ""
	}
	s := o.table.At(int(index))
	if s.Type() == elf.STT_SECTION && uint64(s.Section) < uint64(len(o.Sections)) {
		return o.SectionName(&o.Sections[s.Section])
	}
	return o.table.Name(s)
}

// loads reports whether a symbol's section index is that of a loaded section.
func (o *input) loads(section uint32) bool {
	return section != 0 && uint64(section) < uint64(len(o.Sections)) &&
		o.Sections[section].Flags&elf.SHF_ALLOC != 0
}

func (p *Plan) addSymbols(o *input) error {
	if len(p.archives) == 0 { // else their indexes have sized the table
		p.symbols.reserve(o.table.Len() - o.table.FirstGlobal)
	}
	var entry object.Symbol
	for i := max(o.table.FirstGlobal, 1); i < o.table.Len(); i++ {
		o.table.Read(i, &entry)
		if entry.Bind() == elf.STB_LOCAL {
			continue // misplaced, as some MIPS tools do
		}
		id := p.symbols.intern(o.table.Names.At(entry.NameOffset))
		o.ids[i] = id
		s := &p.symbols.all[id]
		if entry.Hidden() {
			s.flags |= hidden
		}
		switch section := entry.Section; {
		case section == object.SectionUndefined:
			p.refer(id, &entry)
		case o.loads(section):
			p.define(s, o, &entry, defined)
		case uint64(section) < uint64(len(o.Sections)):
			p.refer(id, &entry) // in a dropped group, whose kept copy defines it
		case section == object.SectionAbsolute:
			p.define(s, o, &entry, absolute)
		case section != object.SectionCommon && section != p.Arch.CommonSection:
			return o.Errorf("damaged symbol table: %s is in section %#x, which does not exist", Display(s.name), uint16(section))
		case s.name == object.SlimLTOMarker:
			return o.SlimLTO()
		default:
			p.defineCommon(s, o, &entry)
		}
	}
	return nil
}

func (p *Plan) refer(id uint32, entry *object.Symbol) {
	s := &p.symbols.all[id]
	s.flags |= referenced
	if s.state <= offered && entry.Type() == elf.STT_TLS {
		s.kind = symbolType(elf.STT_TLS)
	}
	if entry.Bind() != elf.STB_WEAK && !s.has(required) {
		s.flags |= required
		if s.state == offered {
			p.pulls.add(uint32(s.value), id)
		}
	}
}

func (p *Plan) define(s *symbol, o *input, entry *object.Symbol, as state) {
	yields := entry.Bind() == elf.STB_WEAK || entry.Bind() == object.BindUnique
	switch {
	case s.state <= offered:
	case yields:
		return
	case s.state == common || s.has(weak):
	case s.state == absolute && as == absolute && s.value == entry.Value:
		return
	default:
		p.duplicates = append(p.duplicates, Duplicate{Name: strings.Clone(s.name), First: s.owner.Name, Second: o.Name})
		return
	}
	s.state, s.owner, s.kind = as, o, symbolType(entry.Type())
	s.section, s.value, s.size = entry.Section, entry.Value, entry.Size
	s.flags &^= weak
	if yields {
		s.flags |= weak
	}
}

// defineCommon merges tentative definitions. Their value is their alignment.
func (p *Plan) defineCommon(s *symbol, o *input, entry *object.Symbol) {
	switch {
	case s.state == common:
		s.value, s.size = max(s.value, entry.Value), max(s.size, entry.Size)
	case s.state <= offered || s.has(weak):
		s.state, s.owner, s.kind = common, o, symbolType(entry.Type())
		s.value, s.size = entry.Value, entry.Size
		s.flags &^= weak
	}
}

// finishResolving puts the objects in the order in which they are laid out.
func (p *Plan) finishResolving() error {
	if len(p.duplicates) > 0 {
		return &DuplicateError{Symbols: p.duplicates}
	}
	if len(p.objects) == 0 && p.config.OnlyRoots {
		return text.ErrorIn(p.name, "%w %s: no archive defines a root", ErrUndefined, Display(p.config.Roots[0]))
	}
	if p.Arch == nil {
		return errors.New(text.Printable(p.name) + ": the archive is empty")
	}
	slices.SortStableFunc(p.objects, func(a, b *input) int { return a.position - b.position })
	return nil
}
