package native

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"tenon/internal/link"
	"tenon/internal/text"
)

// The libraries that a compiler driver links without being asked.
const (
	libm   = "libm.so.6"
	libgcc = "libgcc_s.so.1"
)

// Libraries is the system's part of a loader's scope. A library that has been
// opened stays for the life of the process, because what it handed out may be anywhere.
type Libraries struct {
	implied []library // in the order in which they were first needed
	named   []library
}

var opened struct {
	sync.Mutex
	byPath map[string]library
}

func openOnce(path string) (library, error) {
	opened.Lock()
	l, ok := opened.byPath[path]
	opened.Unlock()
	if ok {
		return l, nil
	}
	l, err := dlopen(path) // runs constructors, so not under the lock
	if err != nil {
		return 0, err
	}
	opened.Lock()
	defer opened.Unlock()
	if opened.byPath == nil {
		opened.byPath = map[string]library{}
	}
	opened.byPath[path] = l
	return l, nil
}

// Add finds a library as -l does, first in dirs and then where the system keeps
// them. A shared library joins the scope. For a static one it returns the path.
func (s *Libraries) Add(name string, dirs []string) (archive string, err error) {
	switch name {
	case "c", "m", "dl", "pthread", "rt", "util", "gcc", "gcc_s":
		return "", nil
	}
	files := []string{"lib" + name + ".so", "lib" + name + ".a"}
	if exact := strings.TrimPrefix(name, ":"); exact != name || strings.Contains(name, ".so") || strings.Contains(name, "/") {
		files = []string{exact}
	}
	path := findFile(dirs, files...)
	if path == "" {
		// The system's loader knows more folders than tenon does.
		if err = s.open(files[0]); err == nil {
			return "", nil
		}
		if path = findInSystem(files); path == "" {
			return "", fmt.Errorf("cannot load library %s: %s", text.Printable(name), text.Printable(err.Error()))
		}
	}
	if strings.HasSuffix(path, ".a") {
		return path, nil
	}
	if err := s.open(path); err != nil {
		return "", fmt.Errorf("cannot load library %s: %s", text.Printable(name), text.Printable(err.Error()))
	}
	return "", nil
}

func (s *Libraries) open(path string) error {
	l, err := openOnce(path)
	if err == nil && !slices.Contains(s.named, l) {
		s.named = append(s.named, l)
	}
	return err
}

var systemDirs = []string{"/usr/local/lib", "/usr/lib/" + triplet, "/lib/" + triplet, "/usr/lib64", "/usr/lib"}

// findInSystem also takes libz.so.1 for libz.so, which only a -dev package has.
func findInSystem(files []string) string {
	for _, dir := range systemDirs {
		if versions, _ := filepath.Glob(filepath.Join(dir, files[0]+".[0-9]*")); len(versions) > 0 {
			return versions[len(versions)-1]
		}
	}
	return findFile(systemDirs, files[len(files)-1])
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

// Lookup finds a symbol in the system's libraries.
func (s *Libraries) Lookup(r link.Request) (link.Import, error) {
	if found, ok := supplyBuiltin(r.Name); ok {
		return found, nil
	}
	if !r.Hidden {
		if addr := s.find(r); addr != 0 {
			return link.Import{Origin: link.Bound, Addr: uint64(addr)}, nil
		}
	}
	if r.Weak {
		return link.Import{}, nil
	}
	return supplyFromCompiler(r.Name), nil
}

func (s *Libraries) find(r link.Request) uintptr {
	for _, libraries := range [][]library{{0}, s.implied, s.named} {
		for _, l := range libraries {
			if addr := l.lookup(r.Name); addr != 0 {
				return addr
			}
		}
	}
	if r.Weak {
		return 0 // as with --as-needed, a weak reference brings in no library
	}
	for _, path := range []string{libm, libgcc} {
		// One that is not installed just leaves the symbol undefined.
		if l, err := openOnce(path); err == nil && !slices.Contains(s.implied, l) {
			s.implied = append(s.implied, l)
			if addr := l.lookup(r.Name); addr != 0 {
				return addr
			}
		}
	}
	return 0
}
