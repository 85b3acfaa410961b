package kmod

import (
	"bytes"
	"debug/elf"
	"io"
	"strings"

	"tenon/internal/text"
	"tenon/kmod/internal/unpack"
)

// Class says how far a module may rely on one of a kernel's symbols.
type Class string

// The classes.
const (
	// Supported is exported and in the stable ABI list. With no list, every export is.
	Supported Class = "supported"
	// Unsupported is exported, but outside the list.
	Unsupported Class = "unsupported"
	// Address is not exported, but in the symbol map.
	Address Class = "address"
	// Absent is none of these.
	Absent Class = "absent"
)

// StableABI is the exports that a kernel's vendor promises to keep. A nil list
// holds every export.
type StableABI struct{ names map[string]bool }

// Contains reports whether the list has a symbol.
func (a *StableABI) Contains(symbol string) bool { return a == nil || a.names[symbol] }

func (a *StableABI) classOf(e *Export) Class {
	switch {
	case e == nil:
		return Absent
	case a.Contains(e.Name):
		return Supported
	}
	return Unsupported
}

// ReadStableABI joins lists of any format: Red Hat's stablelist or Module.kabi,
// Android's symbol list, SUSE's symsets, or one name a line. With no paths it
// returns nil.
func ReadStableABI(paths ...string) (*StableABI, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	a := &StableABI{map[string]bool{}}
	for _, path := range paths {
		content, err := (&source{name: path}).text()
		if err == nil {
			err = a.add(path, content)
		}
		if err != nil {
			return nil, err
		}
	}
	return a, nil
}

func (a *StableABI) add(name, content string) error {
	const tarMagicAt = 257
	if len(content) <= tarMagicAt || !strings.HasPrefix(content[tarMagicAt-1:], "\x00ustar") {
		return a.addLines(name, content)
	}
	err := unpack.WalkTar([]byte(content), func(member string, r io.Reader) error {
		var buffer bytes.Buffer
		if err := unpack.ReadLimited(r, &buffer); err != nil {
			return err
		}
		return a.addLines(member, buffer.String())
	})
	if err != nil {
		return text.ErrorIn(name, "%w", err)
	}
	return nil
}

func (a *StableABI) addLines(name, content string) error {
	for number, line := range text.Entries(content) {
		if line[0] == '[' && strings.HasSuffix(line, "]") {
			continue
		}
		if e, ok := parseSymversLine(line); ok {
			line = e.Name
		}
		if !isSymbolName(line) {
			return text.Malformed(name, number, line, "a symbol, a [heading] or a row of Module.symvers")
		}
		a.names[line] = true
	}
	return nil
}

// isSymbolName reports whether a name is safe to write into a header or an RPM line.
func isSymbolName(name string) bool { return text.IsIdentifier(name, ".$") }

// An abiPlace is where a list may lie. ARCH in a name stands for the machine.
type abiPlace struct {
	root  *Root
	dir   string
	names []string
}

func (k *Kernel) findStableABI(r *Root, dir string, names ...string) {
	k.abiDirs = append(k.abiDirs, abiPlace{r, dir, names})
}

// StableABI returns the list that came with the kernel, or nil if there is none.
func (k *Kernel) StableABI() (*StableABI, error) { return k.stable() }

func (k *Kernel) readStableABI() (*StableABI, error) {
	p, err := k.profile()
	if err != nil {
		return nil, err
	}
	for _, place := range k.abiDirs {
		for _, name := range place.names {
			if file := place.root.source(place.dir + "/" + strings.Replace(name, "ARCH", p.Machine.rpmName(), 1)); file != nil {
				// A vendor that promises nothing ships an empty list.
				if list, err := ReadStableABI(file.name); err != nil || len(list.names) > 0 {
					return list, err
				}
			}
		}
	}
	return nil, nil
}

func (m machine) rpmName() string {
	switch m.Number {
	case elf.EM_AARCH64:
		return "aarch64"
	case elf.EM_PPC64:
		if m.BigEndian {
			return "ppc64"
		}
		return "ppc64le"
	case elf.EM_S390:
		return "s390x"
	case elf.EM_RISCV:
		return "riscv64"
	case elf.EM_386:
		return "i686"
	}
	return "x86_64"
}
