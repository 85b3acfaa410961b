package weak

import (
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
)

// keptFolder holds a kernel's spares of its sources. depmod does not look into a folder of
// this name, and the files are not named like modules.
const keptFolder = stateFolder + "/source"

func (e *entry) keptName() string {
	return fmt.Sprintf("%s-%08x-%d", moduleName(e.Source), e.Checksum, e.Modified)
}

// readKept reads the spare of a source, or the carried copy, which needs none.
func (s *source) readKept(m memory) bool {
	if s.load(m.folder.join(keptFolder, m.keptName())) == nil {
		return true
	}
	isCopy := m.folder.items[m.rest].digest != ""
	if isCopy && s.load(m.folder.join(weakFolder, m.rest)) == nil && crc32.ChecksumIEEE(s.Bytes()) == m.Checksum {
		return true
	}
	s.Module = nil
	return false
}

// keep gives the folder the spares that it lacks. A hard link takes no room.
func (f *folder) keep(spares map[string]*source) error {
	for name, s := range spares {
		host := f.join(keptFolder, name)
		if _, err := os.Lstat(host); err == nil {
			continue
		}
		if err := makeFolder(filepath.Dir(host)); err != nil {
			return err
		}
		if write(func() error { return os.Link(s.host, host) }) == nil {
			continue
		}
		if err := f.replace(host, s.file, true); err != nil {
			return err
		}
	}
	return nil
}

// dropSpares removes all but some. The next update tries again.
func (f *folder) dropSpares(except map[string]*source) {
	entries, err := os.ReadDir(f.join(keptFolder))
	for _, entry := range entries {
		if except[entry.Name()] == nil {
			_ = remove(f.join(keptFolder, entry.Name()))
		}
	}
	if err == nil && len(except) == 0 {
		_ = remove(f.join(keptFolder))
	}
}
