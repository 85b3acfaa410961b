package tenon

import (
	"debug/elf"
	"fmt"
	"strconv"
	"strings"

	"tenon/internal/link"
	"tenon/internal/object"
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
		return symbols.readText(s.name, string(m.Data))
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

// readText reads lines of "ADDRESS [SIZE] TYPE NAME".
func (h hostSymbols) readText(name, content string) error {
	for number, line := range text.Lines(content) {
		fields := strings.Fields(line)
		if strings.HasPrefix(line, "#") || strings.HasSuffix(line, ":") || len(fields) == 2 && strings.Contains("Uwv", fields[0]) {
			continue // a comment, nm's heading for a file, or an undefined symbol
		}
		if len(fields) > 3 && len(fields[1]) > 1 {
			fields = append(fields[:1], fields[2:]...)
		}
		addr, ok := text.Hex(fields[0])
		if !ok || len(fields) < 3 || len(fields[1]) != 1 {
			return text.Malformed(name, number, line, "an address in hexadecimal, a type letter and a name")
		}
		if !strings.Contains("ABDGRSTVWu", fields[1]) {
			continue
		}
		if err := h.add(fields[2], addr, fields[1] == "W" || fields[1] == "V"); err != nil {
			return text.ErrorIn(name+":"+strconv.Itoa(number), "%w", err)
		}
	}
	return nil
}
