// Package syslib finds libraries' files as the system's linker and loader would. It
// loads none of them.
package syslib

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"tenon/internal/native/host"
	"tenon/internal/object"
	"tenon/internal/text"
)

// The libraries that a compiler driver links without being asked.
const (
	Libc      = "libc.so.6"
	Libm      = "libm.so.6"
	Libgcc    = "libgcc_s.so.1"
	Libstdcxx = "libstdc++.so.6"
)

// Interpreter is the path that the machine's ABI gives the system's loader, or "".
func Interpreter() string {
	return map[string]string{
		"amd64": "/lib64/ld-linux-x86-64.so.2", "arm64": "/lib/ld-linux-aarch64.so.1", "386": "/lib/ld-linux.so.2",
	}[runtime.GOARCH]
}

func systemDirs() []string {
	triplet := host.Arch.Triplet
	return []string{"/usr/local/lib", "/usr/lib/" + triplet, "/lib/" + triplet, "/usr/lib64", "/usr/lib", "/lib"}
}

// IsRuntime reports whether a soname is that of a library which a process can have only
// once, and which is therefore always the host's.
func IsRuntime(soname string) bool {
	stem, _, _ := strings.Cut(soname, ".so")
	return strings.HasPrefix(stem, "ld-linux") || slices.Contains([]string{
		"libc", "libm", "libmvec", "libdl", "libpthread", "librt", "libutil", "libresolv", "libgcc_s", "libstdc++",
	}, stem)
}

// IsSystemFile reports whether a file is in one of the system's library folders, or is
// a link to one that is.
func IsSystemFile(path string) bool {
	inFolder := func(path string) bool {
		dir, _ := filepath.Abs(filepath.Dir(path))
		return slices.Contains(systemDirs(), dir)
	}
	if inFolder(path) {
		return true
	}
	target, err := filepath.EvalSymlinks(path)
	return err == nil && inFolder(target)
}

// Implied returns the libraries in which a driver's link would find a symbol that the C
// library lacks.
func Implied(symbol string) []string {
	if IsCxx(symbol) {
		return []string{Libstdcxx}
	}
	return []string{Libm, Libgcc}
}

// IsCxx recognises the names that libstdc++ may define.
func IsCxx(name string) bool {
	name, _, _ = strings.Cut(name, "@")
	if rest, ok := strings.CutPrefix(name, "__cxa_"); ok {
		return rest != "atexit" && rest != "finalize" && rest != "at_quick_exit"
	}
	isVector := strings.HasPrefix(name, "_ZGVb") || strings.HasPrefix(name, "_ZGVd")
	return strings.HasPrefix(name, "_Z") && !isVector ||
		strings.HasPrefix(name, "__gxx_") || name == "__dynamic_cast" || name == "__once_proxy"
}

// Locate returns the file that the system's loader would take for a name, or "".
func Locate(name string) string {
	for _, dir := range append(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), systemDirs()...) {
		if path := In([]string{dir}, name); path != "" && !isForeign(path) {
			return path
		}
	}
	paths := cached(name)
	if i := slices.IndexFunc(paths, func(path string) bool { return !isForeign(path) }); i >= 0 {
		return paths[i]
	}
	return ""
}

// isForeign reports whether a file is unreadable, or is ELF for another machine.
func isForeign(path string) bool {
	m, err := object.Open(path)
	if err != nil {
		return true
	}
	defer m.Close()
	foreign := true
	_ = object.Guard(func() error { // a file that has shrunk is of no use either
		f, err := object.Parse(path, m.Data)
		foreign = err == nil && !host.Arch.Runs(&f.Header)
		return nil
	})
	return foreign
}

// cached returns the paths that ldconfig has recorded for a soname, for any machine.
func cached(soname string) (paths []string) {
	const magic, countAt, headerSize, entrySize = "glibc-ld.so.cache1.1", 20, 48, 24
	data, _ := os.ReadFile("/etc/ld.so.cache")
	data = data[max(strings.Index(object.View(data), magic), 0):] // an older format may come first
	if len(data) < headerSize || !strings.HasPrefix(object.View(data), magic) {
		return nil
	}
	entries, names := data[headerSize:], object.Strings(data)
	for n := host.Arch.Uint32(data[countAt:]); n > 0 && len(entries) >= entrySize; n-- {
		if names.At(host.Arch.Uint32(entries[4:])) == soname {
			paths = append(paths, names.At(host.Arch.Uint32(entries[8:])))
		}
		entries = entries[entrySize:]
	}
	return paths
}

// In returns the absolute path of the first of some files in the first folder that has
// one, or "".
func In(dirs []string, names ...string) string {
	for _, dir := range dirs {
		for _, name := range names {
			if dir != "" {
				name = dir + "/" + name
			}
			path := Absolute(name)
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				return path
			}
		}
	}
	return ""
}

// Absolute keeps the system's loader from searching for a path. Unlike filepath.Abs, it
// is right where ".." follows a link.
func Absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	dir, _ := os.Getwd()
	return dir + "/" + path
}

// Find finds a library as -l does, first in dirs and then where the system keeps them.
// It returns shared objects and archives: none for a library that is implied anyway, and
// for a linker script those that it lists.
func Find(name string, dirs []string) ([]string, error) {
	paths, err := find(name, dirs, 0)
	if err != nil {
		return nil, fmt.Errorf("cannot load library %s: %w", text.Printable(name), err)
	}
	return paths, nil
}

func find(name string, dirs []string, depth int) ([]string, error) {
	files := []string{"lib" + name + ".so", "lib" + name + ".a"}
	switch exact := strings.TrimPrefix(name, ":"); {
	case slices.Contains([]string{"c", "m", "gcc", "gcc_s", "stdc++"}, name):
		return nil, nil
	case slices.Contains([]string{"dl", "pthread", "rt", "util"}, name):
		// Since glibc 2.34 these are part of libc, and their files are empty shells.
		files = []string{"lib" + name + ".so", "lib" + name + ".so.1"}
	case exact != name || strings.Contains(name, ".so") || strings.Contains(name, "/"):
		files = []string{exact}
	}
	path := In(dirs, files...)
	if path == "" && strings.Contains(files[0], "/") {
		path = In([]string{""}, files[0])
	} else if path == "" {
		path = findInSystem(files)
	}
	if path == "" {
		return nil, text.ErrorIn(files[0], "no such file in the library path or the system's folders")
	}
	return expand(path, dirs, depth)
}

// findInSystem also takes libz.so.1 for libz.so, which only a -dev package has.
func findInSystem(files []string) string {
	if path := Locate(files[0]); path != "" {
		return path
	}
	for _, dir := range systemDirs() {
		if versions, _ := filepath.Glob(filepath.Join(dir, files[0]+".[0-9]*")); len(versions) > 0 {
			return versions[len(versions)-1]
		}
	}
	return Locate(files[len(files)-1])
}

// RunPath returns the folders of a DT_RUNPATH or DT_RPATH, for a file in the folder origin.
// With no origin, it leaves out those that depend on it.
func RunPath(list, origin string) (dirs []string) {
	tokens := strings.NewReplacer("${ORIGIN}", origin, "$ORIGIN", origin)
	for dir := range strings.SplitSeq(list, ":") {
		if expanded := tokens.Replace(dir); dir != "" && (origin != "" || expanded == dir) {
			dirs = append(dirs, expanded)
		}
	}
	return dirs
}

// SameFile reports whether two paths lead to one file.
func SameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}
