// Package hostfile reads what is already on a machine: a host's ELF file or list of
// symbols, or an image that was linked earlier.
package hostfile

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/link"
	"tenon/internal/object"
	"tenon/internal/symlist"
	"tenon/internal/text"
)

// A Host is what one file says.
type Host struct {
	Name    string
	Symbols map[string]uint64
	// Modules are the ids of those that are part of it.
	Modules []string
	// Arch is nil for a list of symbols.
	Arch *arch.Arch
	// ArchError is set instead for a machine that tenon does not know.
	ArchError error
	// IsImage is set for what tenon has linked.
	IsImage bool
	// IsUnplaced is set for a position-independent file whose address was not given.
	IsUnplaced bool

	weak map[string]bool
	// used is its memory, of which an image may have any one part that is in room.
	used, room []span
	// code has the functions of a list of symbols, which says nothing else about memory.
	code []span
}

type span struct {
	name       string
	addr, size uint64
}

// Read reads a file. At, unless it is nil, is where the host has been moved to.
func Read(name string, data []byte, at *uint64) (*Host, error) {
	h := &Host{Name: name, Symbols: map[string]uint64{}, weak: map[string]bool{}}
	var err error
	if object.IsELF(data) {
		err = h.readELF(data, at)
	} else {
		err = h.readText(text.Decode(data), at)
	}
	switch {
	case err != nil:
		return nil, err
	case h.IsImage && at != nil:
		return nil, text.ErrorIn(name, "is an image, which runs only at the address that it was linked for")
	case len(h.Symbols) == 0 && !h.IsImage:
		return nil, text.ErrorIn(name, "has no global symbols")
	}
	return h, nil
}

func (h *Host) add(name string, addr uint64, weak bool) error {
	name, _, _ = strings.Cut(name, "@@")
	switch old, known := h.Symbols[name]; {
	case known && h.IsImage: // the oldest module's export wins
	case !known || h.weak[name] && !weak:
		h.Symbols[name] = addr
		if weak || known {
			h.weak[name] = weak
		}
	case !weak && old != addr:
		return fmt.Errorf("%s is at both %#x and %#x", link.Display(name), old, addr)
	}
	return nil
}

func (h *Host) readText(content string, at *uint64) error {
	if trimmed := strings.TrimLeft(content, "\ufeff \t\r\n"); strings.HasPrefix(trimmed, "{") {
		return h.readMap([]byte(trimmed))
	}
	return h.readList(content, at)
}

func (h *Host) readList(content string, at *uint64) error {
	return symlist.Symbols(h.Name, content, func(number int, s symlist.Symbol, _ bool) error {
		if strings.IndexByte("ABDGRSTVWu", s.Type) < 0 {
			return nil
		}
		if at != nil && s.Type != 'A' {
			s.Address += *at
		}
		if s.Type == 'T' {
			h.code = append(h.code, span{name: s.Name, addr: s.Address})
		}
		if err := h.add(s.Name, s.Address, s.Type == 'W' || s.Type == 'V'); err != nil {
			return text.ErrorIn(h.Name+":"+strconv.Itoa(number), "%w", err)
		}
		return nil
	})
}

// An address is written in JSON as a hexadecimal string.
type address uint64

func (a *address) UnmarshalText(text []byte) error {
	v, err := strconv.ParseUint(string(text), 0, 64)
	*a = address(v)
	return err
}

// MapVersion is that of an image's map. Fields may be added without changing it.
const MapVersion = 1

// MapSection holds, in an image's ELF file, its map without the symbols.
const MapSection = ".tenon.map"

// readMap reads the JSON form of a tenon.Image.
func (h *Host) readMap(data []byte) error {
	var image struct {
		Version int
		Machine string
		ABI     []string
		Base    address
		Size    uint64
		Data    struct {
			Address address
			Size    uint64
		}
		Modules []struct {
			ID      string
			Symbols []struct {
				Name    string
				Address address
			}
		}
	}
	if err := json.Unmarshal(data, &image); err != nil {
		return text.ErrorIn(h.Name, "is not the map of an image: %w", err)
	}
	switch {
	case image.Machine == "" || len(image.Modules) == 0:
		return text.ErrorIn(h.Name, "is not the map of an image: it has no machine or no modules")
	case image.Version != MapVersion:
		return text.ErrorIn(h.Name, "is a map of version %d, expected %d", image.Version, MapVersion)
	}
	machine := arch.Named(image.Machine)
	if machine == nil {
		return text.ErrorIn(h.Name, "tenon cannot link for %s", text.Printable(image.Machine))
	}
	var err error
	if h.Arch, err = machine.With(arch.TraitsNamed(image.ABI), h.Name); err != nil {
		return text.ErrorIn(h.Name, "%w", err)
	}
	h.IsImage = true
	h.used = []span{
		{"the image", uint64(image.Base), image.Size},
		{"the data", uint64(image.Data.Address), image.Data.Size},
	}
	for _, m := range image.Modules {
		h.Modules = append(h.Modules, m.ID)
		for _, s := range m.Symbols {
			_ = h.add(s.Name, uint64(s.Address), false) // which in an image cannot fail
		}
	}
	return nil
}

// CheckFree reports an error if the host uses some of size bytes at addr.
func (h *Host) CheckFree(addr, size uint64) error {
	holds := func(s span) bool { return addr-s.addr < s.size && size <= s.size-(addr-s.addr) }
	for _, s := range h.used {
		overlaps := size > 0 && s.size > 0 && (addr-s.addr < s.size || s.addr-addr < size)
		if overlaps && !slices.ContainsFunc(h.room, holds) {
			return fmt.Errorf("%d bytes at %#x would overlap %s of %s, from %#x to %#x",
				size, addr, text.Printable(s.name), text.Printable(h.Name), s.addr, s.addr+s.size)
		}
	}
	for _, s := range h.code {
		if s.addr != addr && s.addr-addr < size { // a label may mark the start of the room
			return fmt.Errorf("%d bytes at %#x would overlap the code of %s, which has %s at %#x",
				size, addr, text.Printable(h.Name), link.Display(s.name), s.addr)
		}
	}
	return nil
}

// CheckThumb refuses a list that nm has made of a Cortex-M's functions: it clears the bit
// without which a call through a pointer faults.
func (h *Host) CheckThumb(a *arch.Arch) error {
	isOdd := func(s span) bool { return s.addr&1 != 0 }
	if a.Traits&arch.CortexM == 0 || len(h.code) == 0 || slices.ContainsFunc(h.code, isOdd) {
		return nil
	}
	return text.ErrorIn(h.Name, "has only even addresses, but those of a Cortex-M's functions are odd; "+
		"name the host's ELF file, since nm leaves that bit out")
}
