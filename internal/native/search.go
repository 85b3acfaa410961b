package native

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tenon/internal/native/host"
	"tenon/internal/text"
)

// startupLibraries are in the process from its start, or are empty shells.
var startupLibraries = []string{"libc.so.6", "libdl.so.2", "libpthread.so.0"}

func systemDirs() []string {
	triplet := host.Arch.Triplet
	return []string{"/usr/local/lib", "/usr/lib/" + triplet, "/lib/" + triplet, "/usr/lib64", "/usr/lib"}
}

// IsRuntimeLibrary reports whether a soname is that of a library which a process can
// have only once, and which is therefore always the host's.
func IsRuntimeLibrary(soname string) bool {
	stem, _, _ := strings.Cut(soname, ".so")
	return strings.HasPrefix(stem, "ld-linux") ||
		slices.Contains([]string{"libc", "libm", "libmvec", "libdl", "libpthread", "librt", "libutil", "libresolv", "libgcc_s", "libstdc++"}, stem)
}

// IsSystemFile reports whether a file is in one of the system's library folders.
func IsSystemFile(path string) bool {
	dir, _ := filepath.Abs(filepath.Dir(path))
	return slices.Contains(systemDirs(), dir)
}

// Add finds a library as -l does, first in dirs and then where the system keeps
// them. A shared library joins the scope. For a static one it returns the path.
func (s *Libraries) Add(name string, dirs []string) (archive string, err error) {
	files := []string{"lib" + name + ".so", "lib" + name + ".a"}
	switch exact := strings.TrimPrefix(name, ":"); {
	case slices.Contains([]string{"c", "m", "dl", "pthread", "gcc", "gcc_s", "stdc++"}, name):
		return "", nil // found without being named
	case name == "rt" || name == "util":
		// Since glibc 2.34 these are part of libc, and only an empty archive has their names.
		if libc(map[string]string{"rt": "shm_open", "util": "openpty"}[name]) != 0 {
			return "", nil
		}
	case exact != name || strings.Contains(name, ".so") || strings.Contains(name, "/"):
		files = []string{exact}
	}
	path := findFile(dirs, files...)
	if path == "" && strings.Contains(files[0], "/") {
		path = files[0]
	}
	if path == "" {
		// The system's loader knows more folders than tenon does.
		if err = s.Open(files[0]); err == nil {
			return "", nil
		}
		path = findInSystem(files)
	}
	if strings.HasSuffix(path, ".a") {
		return path, nil
	}
	if path != "" {
		err = s.Open(path)
	}
	if err != nil {
		return "", fmt.Errorf("cannot load library %s: %s", text.Printable(name), text.Printable(err.Error()))
	}
	return "", nil
}

// findInSystem also takes libz.so.1 for libz.so, which only a -dev package has.
func findInSystem(files []string) string {
	for _, dir := range systemDirs() {
		if versions, _ := filepath.Glob(filepath.Join(dir, files[0]+".[0-9]*")); len(versions) > 0 {
			return versions[len(versions)-1]
		}
	}
	return findFile(systemDirs(), files[len(files)-1])
}

func findFile(dirs []string, names ...string) string {
	for _, dir := range dirs {
		for _, name := range names {
			// An absolute path keeps dlopen from searching again.
			path, _ := filepath.Abs(filepath.Join(dir, name))
			if info, err := os.Stat(path); err == nil && !info.IsDir() {
				return path
			}
		}
	}
	return ""
}
