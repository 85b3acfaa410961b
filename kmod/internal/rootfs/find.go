package rootfs

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tenon/internal/parallel"
	"tenon/internal/text"
	"tenon/kmod/internal/ko"
)

// ModuleFile is a module's file, found or named.
type ModuleFile struct {
	// Path is as it was given, or as it was found below a given folder.
	Path string
	// Host is where to open it, with links followed inside the root.
	Host string
	// Err is set instead if the file or its folder cannot be reached.
	Err error
}

// FindModules replaces each folder among some host paths with the modules below it,
// in the order of their names. It does not follow links to folders.
func (r Root) FindModules(paths ...string) []ModuleFile {
	var files []ModuleFile
	for _, given := range paths {
		host, err := r.Locate(given)
		if info, statErr := os.Stat(host); err != nil || statErr != nil || !info.IsDir() {
			files = append(files, ModuleFile{given, host, err})
			continue
		}
		before := len(files)
		files = r.Walk(files, given, host)
		if len(files) == before {
			files = append(files, ModuleFile{Path: given, Err: text.ErrorIn(given, "no kernel modules in this folder")})
		}
	}
	return files
}

// Walk appends the modules below a folder, whose host path is host.
func (r Root) Walk(files []ModuleFile, given, host string) []ModuleFile {
	entries, err := os.ReadDir(host)
	if err != nil {
		return append(files, ModuleFile{Path: given, Err: err})
	}
	given, host = WithSeparator(given), WithSeparator(host)
	// Most of a kernel's folders lie below its one wide folder, drivers.
	const wide = 64
	if len(entries) > wide && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return !e.IsDir() }) {
		parts := make([][]ModuleFile, len(entries))
		parallel.For(len(entries), func(i int) { parts[i] = r.Visit(nil, given, host, entries[i]) })
		return append(files, slices.Concat(parts...)...)
	}
	for _, entry := range entries {
		files = r.Visit(files, given, host, entry)
	}
	return files
}

// Visit is Walk for one entry of a folder. Both paths end in a separator.
func (r Root) Visit(files []ModuleFile, given, host string, entry fs.DirEntry) []ModuleFile {
	file := ModuleFile{Path: given + entry.Name(), Host: host + entry.Name()}
	if entry.IsDir() {
		return r.Walk(files, file.Path, file.Host)
	}
	if _, ok := ko.Name(entry.Name()); !ok {
		return files
	}
	if entry.Type()&fs.ModeSymlink != 0 {
		file.Host, file.Err = r.Locate(file.Host)
	}
	return append(files, file)
}

// WithSeparator ends a host path in one.
func WithSeparator(dir string) string {
	const separator = string(filepath.Separator)
	return strings.TrimSuffix(dir, separator) + separator
}
