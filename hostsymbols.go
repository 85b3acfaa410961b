package tenon

import (
	"maps"

	"tenon/internal/hostfile"
	"tenon/internal/object"
	"tenon/internal/text"
)

// A Host is a program that is on another machine already, or an image that was put there
// earlier. See [Memory.Hosts].
type Host struct {
	// Symbols are the addresses of its global symbols. The caller may change them.
	Symbols map[string]uint64
	// Resident are the ids of the modules in it, which are not linked or started again.
	Resident []string

	file *hostfile.Host
}

// ReadHost reads a linked ELF file, a System.map, the output of nm, or an image's ELF file
// or map. A position-independent file needs [ReadHostAt].
func ReadHost(s Source) (*Host, error) { return readPlacedHost(s, nil) }

// ReadHostAt is [ReadHost] for a host that was moved. The address is that of an ELF file's
// first segment, or else is added to each address in a list.
func ReadHostAt(s Source, addr uint64) (*Host, error) { return readPlacedHost(s, &addr) }

// ReadSymbols returns the values of the global symbols in a file that [ReadHost] would
// take, for [Loader.Define]. Those of a position-independent file are offsets.
func ReadSymbols(s Source) (map[string]uint64, error) {
	file, err := readHostFile(s, nil)
	if err != nil {
		return nil, err
	}
	return file.Symbols, nil
}

func readPlacedHost(s Source, at *uint64) (*Host, error) {
	file, err := readHostFile(s, at)
	switch {
	case err != nil:
		return nil, err
	case file.ArchError != nil:
		return nil, file.ArchError
	case file.IsUnplaced:
		return nil, text.ErrorIn(s.name, "is position-independent, so its symbols are only offsets; "+
			"give its address with tenon.ReadHostAt")
	}
	if file.IsImage {
		maps.DeleteFunc(file.Symbols, func(name string, _ uint64) bool {
			return erlFormat.keepsPrivate(name) || sharedFormat.keepsPrivate(name)
		})
	}
	return &Host{Symbols: file.Symbols, Resident: file.Modules, file: file}, nil
}

func readHostFile(s Source, at *uint64) (file *hostfile.Host, err error) {
	var files reader
	defer files.Close()
	err = object.Guard(func() error {
		m, err := files.read(s)
		if err == nil {
			file, err = hostfile.Read(s.name, m.Data, at)
		}
		return err
	})
	return file, err
}
