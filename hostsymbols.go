package tenon

import (
	"debug/elf"
	"fmt"
	"strconv"
	"strings"

	"tenon/internal/link"
	"tenon/internal/object"
	"tenon/internal/symlist"
	"tenon/internal/text"
)

// ReadSymbols returns the addresses of a host's global symbols, for [Loader.Define].
// The source is the host's linked ELF file, a System.map, or the output of nm.
func ReadSymbols(s Source) (map[string]uint64, error) {
	var files reader
	defer files.Close()
	symbols := hostSymbols{addresses: map[string]uint64{}, weak: map[string]bool{}}
	err := object.Guard(func() error {
		m, err := files.read(s)
		switch {
		case err != nil:
			return err
		case object.IsELF(m.Data):
			return symbols.readELF(s.name, m.Data)
		}
		return symbols.readText(s.name, text.Decode(m.Data))
	})
	if err == nil && len(symbols.addresses) == 0 {
		err = text.ErrorIn(s.name, "has no global symbols")
	}
	if err != nil {
		return nil, err
	}
	return symbols.addresses, nil
}

type hostSymbols struct {
	addresses map[string]uint64
	weak      map[string]bool
}

func (h hostSymbols) add(name string, addr uint64, weak bool) error {
	name, _, _ = strings.Cut(name, "@@")
	switch old, known := h.addresses[name]; {
	case !known || h.weak[name] && !weak:
		if h.addresses[name] = addr; weak || known {
			h.weak[name] = weak
		}
	case !weak && old != addr:
		return fmt.Errorf("%s is at both %#x and %#x", link.Display(name), old, addr)
	}
	return nil
}

func (h hostSymbols) readELF(name string, data []byte) error {
	f, err := object.Parse(name, data)
	if err != nil {
		return err
	}
	if f.Type == elf.ET_REL {
		return f.Errorf("is %s, whose symbols have no addresses yet; name the linked host", f.Kind())
	}
	table, err := f.Symbols(elf.SHT_SYMTAB)
	if err == nil && table.Len() == 0 {
		table, err = f.Symbols(elf.SHT_DYNSYM)
	}
	for i := table.FirstGlobal; i < table.Len() && err == nil; i++ {
		if s := table.At(i); s.Section != object.SectionUndefined && s.Bind() != elf.STB_LOCAL && s.Type() != elf.STT_TLS && s.Type() != object.TypeIFunc {
			if err = h.add(strings.Clone(table.Name(s)), s.Value, s.Bind() == elf.STB_WEAK); err != nil {
				err = f.Errorf("%w", err)
			}
		}
	}
	return err
}

func (h hostSymbols) readText(name, content string) error {
	return symlist.Symbols(name, content, func(number int, s symlist.Symbol, _ bool) error {
		if strings.IndexByte("ABDGRSTVWu", s.Type) < 0 {
			return nil
		}
		if err := h.add(s.Name, s.Address, s.Type == 'W' || s.Type == 'V'); err != nil {
			return text.ErrorIn(name+":"+strconv.Itoa(number), "%w", err)
		}
		return nil
	})
}
