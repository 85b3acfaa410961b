package ko

import (
	"bytes"
	"cmp"
	"debug/elf"
	"iter"
	"slices"
	"strconv"
	"strings"

	"tenon/internal/object"
)

// Contents is a module's file, while it is in memory.
type Contents struct {
	object.File
	Whole   []byte          // with the signature
	partial *object.Partial // set if sections are read only as they are asked for
	Symtab  object.Symbols  // if partial, only the names of imports have been loaded
	known
}

// known holds the sections that the loader looks for. Each may be nil.
type known struct {
	symbolNames                       *object.Section
	modinfo, thisModule, BTF, BaseBTF *object.Section
	versions, extCRCs, extNames       *object.Section
	exportNames, exportFlags, perCPU  *object.Section
	exports, crcs                     [2]*object.Section // plain, then GPL-only
}

// load returns the contents of a section, which may be nil.
func (c *Contents) load(s *object.Section) []byte {
	if c.partial != nil {
		c.partial.Load(s)
	}
	return c.Bytes(s)
}

// SectionAt returns a section by an index from the file, or nil if that is none.
func (c *Contents) SectionAt(index uint32) *object.Section {
	if index == 0 || int64(index) >= int64(len(c.Sections)) {
		return nil
	}
	return &c.Sections[index]
}

// SplitBTF returns a copy of the types that the module adds to those of its kernel, or nil.
func (c *Contents) SplitBTF() []byte {
	if c.BaseBTF != nil { // they build on that instead
		return nil
	}
	return bytes.Clone(c.load(c.BTF))
}

// Info yields the keys and values of .modinfo.
func (c *Contents) Info() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for entry := range strings.SplitSeq(object.View(c.load(c.modinfo)), "\x00") {
			if key, value, ok := strings.Cut(entry, "="); ok && !yield(key, value) {
				return
			}
		}
	}
}

// describe fills m from the parsed file. Nothing in m shares the file's memory.
func (r *Reader) describe(m *Module) error {
	c := &r.contents
	m.Header = c.Header
	if err := c.findSections(m); err != nil {
		return err
	}
	c.readInfo(m)
	symbols := c.SectionOfType(elf.SHT_SYMTAB)
	c.symbolNames = c.SectionAt(symbols.Link)
	c.load(symbols)
	var err error
	if c.Symtab, err = c.Symbols(elf.SHT_SYMTAB); err != nil {
		return err
	}
	if err := r.readImports(m); err != nil {
		return err
	}
	return c.readExports(m)
}

func (c *Contents) findSections(m *Module) error {
	c.known = known{}
	if c.Type != elf.ET_REL {
		return c.Errorf("is %s, not a kernel module", c.Kind())
	}
	if err := c.checkSectionTable(); err != nil {
		return err
	}
	for i := len(c.Sections) - 1; i > 0; i-- { // backwards, so that the first of a name wins
		s := &c.Sections[i]
		c.forgive(s)
		if s.IsRelocs() && s.Flags&elf.SHF_ALLOC == 0 {
			continue
		}
		switch name := c.SectionName(s); {
		case name == ".BTF":
			c.BTF = s
		case name == UsageSection:
			m.HasUsage = s.Size > 0
		case name == ".BTF.base":
			c.BaseBTF = s
		case s.Flags&elf.SHF_ALLOC != 0:
			c.note(name, s)
		case name == InfoSection && c.modinfo == nil:
			c.modinfo = s
		}
	}
	m.WritableCode = c.writableCode()
	m.InfoUnloaded = c.modinfo != nil && c.modinfo.Flags&elf.SHF_ALLOC == 0
	for _, s := range []*object.Section{c.modinfo, c.versions, c.extCRCs, c.extNames} {
		// The loader reads these from the file, whatever their type.
		if s != nil && (s.Type == elf.SHT_NOBITS || s.Type == elf.SHT_NULL) {
			s.Type = elf.SHT_PROGBITS
		}
	}
	if c.thisModule == nil {
		return c.Errorf("not a kernel module: it has no .gnu.linkonce.this_module section")
	}
	m.StructSize = c.thisModule.Size
	return nil
}

// forgive drops what the loader ignores in the header of a table, and the ELF reader would refuse.
func (c *Contents) forgive(s *object.Section) {
	switch {
	case s.Type == elf.SHT_SYMTAB:
		s.Size -= s.Size % uint64(c.SymbolSize())
		s.Info = uint32(min(uint64(s.Info), s.Size/uint64(c.SymbolSize())))
	case s.IsRelocs() && s.Info != 0:
		s.Size -= s.Size % uint64(c.RelocSize(s.Type == elf.SHT_RELA))
	}
}

// writableCode names a section that is writable and executable. Here the loader counts the empty first one too.
func (c *Contents) writableCode() string {
	const both = elf.SHF_WRITE | elf.SHF_EXECINSTR
	for i := range c.Sections {
		if s := &c.Sections[i]; s.Flags&both == both && !c.holdsStubs(s) {
			return cmp.Or(strings.Clone(c.SectionName(s)), strconv.Itoa(i))
		}
	}
	return ""
}

// holdsStubs is true of the sections that arm64's loader gives flags of its own.
func (c *Contents) holdsStubs(s *object.Section) bool {
	names := []string{".plt", ".init.plt", ".text.ftrace_trampoline", ".init.text.ftrace_trampoline"}
	return c.Machine == elf.EM_AARCH64 && slices.Contains(names, c.SectionName(s))
}

func (k *known) note(name string, s *object.Section) {
	switch name {
	case PerCPUSection:
		k.perCPU = s
	case InfoSection:
		k.modinfo = s
	case StructSection:
		k.thisModule = s
	case "__versions":
		k.versions = s
	case "__version_ext_crcs":
		k.extCRCs = s
	case "__version_ext_names":
		k.extNames = s
	case "__ksymtab_strings":
		k.exportNames = s
	case "__kflagstab":
		k.exportFlags = s
	case "__ksymtab":
		k.exports[0] = s
	case "__ksymtab_gpl":
		k.exports[1] = s
	case "__kcrctab":
		k.crcs[0] = s
	case "__kcrctab_gpl":
		k.crcs[1] = s
	}
}

// checkSectionTable holds the loader's demands beyond those of the ELF reader.
func (c *Contents) checkSectionTable() error {
	if c.SectionOfType(elf.SHT_SYMTAB) == nil {
		return c.Errorf("has no symbol table; strip modules with --strip-debug only")
	}
	if null := c.Sections[0]; null.Type != elf.SHT_NULL || null.Size != 0 || null.Addr != 0 {
		return c.Errorf("damaged section table: its first entry is not empty")
	}
	table := &c.Sections[c.SectionNames]
	outside := func(s object.Section) bool {
		return s.Flags&elf.SHF_ALLOC != 0 && c.Bytes(&s) != nil && uint64(s.NameOffset) >= table.Size
	}
	if table.Type != elf.SHT_STRTAB || !bytes.HasSuffix(c.Bytes(table), []byte{0}) || slices.ContainsFunc(c.Sections, outside) {
		return c.Errorf("damaged table of section names")
	}
	return nil
}

func (c *Contents) readInfo(m *Module) {
	var name string
	licensed := false
	for key, value := range c.Info() {
		switch key { // the kernel takes the first of each
		case "name":
			if name == "" {
				name = strings.Clone(value)
			}
		case "vermagic":
			if !m.Marks.Vermagic {
				m.Vermagic, m.Marks.Vermagic = strings.Clone(value), true
			}
		case "license":
			if !licensed {
				m.License, licensed = strings.Clone(value), true
			}
		case "depends":
			if value != "" {
				m.Depends = strings.Split(strings.Clone(Underscored(value)), ",")
			}
		case "import_ns":
			m.Namespaces = append(m.Namespaces, strings.Clone(value))
		case InfoBoundRelease:
			m.Bound.Release = strings.Clone(value)
		case InfoBoundVersion:
			m.Bound.Version = strings.Clone(value)
		case "intree":
			m.Marks.InTree = true
		case "staging":
			m.Marks.Staging = true
		case "test":
			m.Marks.Test = true
		case "livepatch":
			m.Marks.Livepatch = true
		case "retpoline":
			m.Marks.Retpoline = true
		}
	}
	if name == "" { // struct module starts with a state and two pointers, then the name
		name = strings.Clone(c.StructText(uint64(3 * c.WordSize())))
	}
	if name != "" {
		m.Name = name
	}
}
