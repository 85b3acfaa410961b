package relink

import (
	"debug/elf"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod"
)

const (
	formatVersion = 1
	recordSection = ".tenon.relink"

	// OpenSS7's sections.
	weakVersionsSection = "__weak_versions"
	absoluteSection     = "__absolute"
	weakAbsoluteSection = "__weak_absolute"
)

// A record is what a prepared module says of itself, as JSON in recordSection.
type record struct {
	Version  int           `json:"version"`
	Strategy kmod.Strategy `json:"strategy"`
	Prepared kmod.Build    `json:"prepared,omitzero"`
	Entries  []entry       `json:"symbols"`
}

// An entry is a weak or unexported import.
type entry struct {
	Symbol
	origin
	// Sites are the references to a symbol that is bound or NULL.
	Sites []site `json:"sites,omitempty"`

	tested bool // its sealed address is compared with NULL
}

// origin is what a symbol was in the kernel that the module was prepared for.
type origin struct {
	Exported bool `json:"was_exported,omitempty"`
	// InModule is set for a module's export, which a static namesake cannot stand for.
	InModule bool    `json:"was_in_module,omitempty"`
	CRC      *uint32 `json:"crc,omitempty"`
	At       uint64  `json:"was_at,omitempty"`
	// PerCPU is nil where At tells, or the record is from before tenon noted it.
	PerCPU *bool `json:"was_per_cpu,omitempty"`
	// Callable is set for a function that could be called through a pointer.
	Callable bool `json:"was_callable,omitempty"`
}

// A site is a relocation as the compiler made it.
type site struct {
	place
	Addend int64 `json:"addend,omitempty"`
}

// A place names a relocation without indexes, which strip would change.
type place struct {
	Section string `json:"section"`
	Nth     int    `json:"nth,omitempty"` // among the sections of that name
	Offset  uint64 `json:"offset"`
	Type    uint32 `json:"type"`
}

// Describe says how a module was prepared, and what it is bound to. It returns nil for
// a module that is not prepared. One from OpenSS7's tools counts as prepared.
func Describe(m *kmod.Module) (*Info, error) {
	r, err := readRecord(m)
	if r == nil {
		return nil, err
	}
	return r.info(m), nil
}

func (r *record) info(m *kmod.Module) *Info {
	info := &Info{Version: r.Version, Strategy: r.Strategy, Prepared: r.Prepared, Bound: m.Bound, Symbols: make([]Symbol, len(r.Entries))}
	for i, e := range r.Entries {
		info.Symbols[i] = e.Symbol
	}
	return info
}

// readRecord returns nil for a module that is not prepared.
func readRecord(m *kmod.Module) (*record, error) {
	in, err := object.Parse(m.Path, m.ELF())
	if err != nil {
		return nil, err
	}
	stored := in.Section(recordSection)
	if stored == nil {
		if in.Section(weakVersionsSection) == nil && in.Section(absoluteSection) == nil && in.Section(weakAbsoluteSection) == nil {
			return nil, nil
		}
		return readOpenSS7(m)
	}
	r := new(record)
	err = json.Unmarshal(in.Bytes(stored), r)
	if r.Version > formatVersion {
		return nil, in.Errorf("it was prepared in format %d, and this tenon reads up to %d; use a newer tenon", r.Version, formatVersion)
	}
	if err == nil {
		err = r.validate()
	}
	if err != nil {
		return nil, in.Errorf("damaged section %s: %s", recordSection, text.Printable(err.Error()))
	}
	return r, nil
}

func (r *record) validate() error {
	if r.Version < 1 {
		return fmt.Errorf("its version is %d", r.Version)
	}
	previous := ""
	for _, e := range r.Entries {
		if e.Name <= previous {
			return fmt.Errorf("symbol '%s' is out of order", e.Name)
		}
		previous = e.Name
	}
	_, err := kmod.ParseStrategy(string(r.Strategy))
	return err
}

// readOpenSS7 makes a record of a module's tables. Its bound symbols are absolute, and
// their relocations are untouched.
func readOpenSS7(m *kmod.Module) (*record, error) {
	f, err := parseFile(m.Path, m.ELF())
	if err != nil {
		return nil, err
	}
	entries := map[string]entry{}
	for _, table := range []string{weakAbsoluteSection, weakVersionsSection, absoluteSection} {
		for _, r := range f.rows(table) {
			index := f.Globals[r.name]
			if r.name == "" || index == 0 || f.Home(index) != nil {
				continue // no import
			}
			e, s := entries[r.name], f.Symbols[index]
			e.Symbol = Symbol{Name: r.name, Weak: table != absoluteSection, State: Linked}
			if table == weakVersionsSection {
				e.Exported, e.CRC = true, new(uint32(r.value))
			} else {
				e.At = r.value
			}
			switch {
			case s.Section == object.SectionAbsolute && s.Value != 0:
				e.State, e.Address = Bound, s.Value
			case s.Section == object.SectionAbsolute:
				e.State = Null
			case !e.Exported:
				e.State = Deferred
			}
			entries[r.name] = e
		}
	}
	r := &record{Strategy: kmod.StrategyRelink, Prepared: kmod.Build{Release: m.Release()}, Entries: []entry{}}
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		r.Entries = append(r.Entries, entries[name])
	}
	return r, nil
}

// addRecord adds the record, and OpenSS7's tables that say the same.
func (f *file) addRecord(r *record) error {
	tables := map[string][]row{}
	for _, e := range r.Entries {
		table, value := absoluteSection, e.At
		if e.CRC != nil {
			table, value = weakVersionsSection, uint64(*e.CRC)
		} else if e.Weak {
			table = weakAbsoluteSection
		}
		tables[table] = append(tables[table], row{e.Name, value})
	}
	// They are allocated because eu-strip, which RPM runs, removes whatever is not.
	header := object.Section{Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC, Align: uint64(f.WordSize())}
	for _, name := range slices.Sorted(maps.Keys(tables)) {
		f.Add(&section{Name: name, Data: f.encodeRows(tables[name]), Section: header})
	}
	r.Version = formatVersion
	data, err := json.Marshal(r)
	f.Add(&section{Name: recordSection, Data: append(data, '\n'), Section: header})
	return err
}

// placer returns a function that names a reference.
func (f *file) placer() func(reference) place {
	nth, count := map[*section]int{}, map[string]int{}
	for _, s := range f.Sections {
		nth[s] = count[s.Name]
		count[s.Name]++
	}
	return func(r reference) place { return place{r.In.Name, nth[r.In], r.Offset, r.Type} }
}

// unbind undoes all that binding did. The record's symbols are then undefined, and
// without CRCs.
func (f *file) unbind(r *record) error {
	type original struct {
		symbol uint32
		addend int64
	}
	originals, names := map[place]original{}, map[string]bool{}
	for i := range r.Entries {
		e := &r.Entries[i]
		if f.Home(f.Global(e.Name)) != nil {
			return f.Errorf("damaged section %s: it lists %s, which is no import",
				recordSection, text.Printable(e.Name))
		}
		index := f.Define(e.Name, object.SectionUndefined, 0)
		names[e.Name] = true
		if e.Weak {
			f.Symbols[index].Info = elf.ST_INFO(elf.STB_WEAK, f.Symbols[index].Type())
		}
		for _, s := range e.Sites {
			originals[s.place] = original{index, s.Addend}
		}
		e.Sites = nil
	}
	placeOf := f.placer()
	for ref := range f.References() {
		if o, ok := originals[placeOf(ref)]; ok {
			ref.Symbol, ref.Addend = o.symbol, o.addend
			delete(originals, placeOf(ref))
		}
	}
	if len(originals) > 0 {
		return f.Errorf("it has been changed since it was prepared: %s cannot be found",
			text.Count(len(originals), "relocation"))
	}
	for _, name := range f.removeGuard() {
		names[name] = true
	}
	f.editVersions(names)
	for _, name := range []string{recordSection, weakVersionsSection, absoluteSection, weakAbsoluteSection} {
		f.Remove(name)
	}
	return nil
}
