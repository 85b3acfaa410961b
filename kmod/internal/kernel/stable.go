package kernel

import (
	"bytes"
	"io"
	"strings"

	"tenon/internal/symlist"
	"tenon/internal/text"
	"tenon/kmod/internal/rootfs"
	"tenon/kmod/internal/unpack"
)

// StableABI is the exports that a vendor promises to keep, or nil.
type StableABI map[string]bool

// ReadStableABI joins lists, which may be tar files of lists.
func ReadStableABI(paths ...string) (StableABI, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	a := StableABI{}
	for _, path := range paths {
		content, err := (&rootfs.File{Name: path}).Text()
		if err == nil {
			err = a.add(path, content)
		}
		if err != nil {
			return nil, err
		}
	}
	return a, nil
}

func (a StableABI) add(name, content string) error {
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

func (a StableABI) addLines(name, content string) error {
	return symlist.Names(name, content, IsSymbolName, func(_ int, symbol string) error {
		a[symbol] = true
		return nil
	})
}

// IsSymbolName reports whether a name is safe to write into a header or an RPM line.
func IsSymbolName(name string) bool { return text.IsIdentifier(name, ".$") }

// An abiPlace is where a list may lie. ARCH in a name stands for the machine.
type abiPlace struct {
	root  rootfs.Root
	dir   string
	names []string
}

func (k *Kernel) findStableABI(r rootfs.Root, dir string, names ...string) {
	k.abiDirs = append(k.abiDirs, abiPlace{r, dir, names})
}

func (k *Kernel) readStableABI() (StableABI, error) {
	p, err := k.Profile()
	if err != nil {
		return nil, err
	}
	for _, place := range k.abiDirs {
		for _, name := range place.names {
			name = strings.Replace(name, "ARCH", p.Machine.RPMName(), 1)
			if file := place.root.File(place.dir + "/" + name); file != nil {
				// A vendor that promises nothing ships an empty list.
				if list, err := ReadStableABI(file.Name); err != nil || len(list) > 0 {
					return list, err
				}
			}
		}
	}
	return nil, nil
}
