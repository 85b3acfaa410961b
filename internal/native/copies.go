package native

// A file is in the process once: as the system's library, or as tenon's modules.

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"tenon/internal/link"
	"tenon/internal/native/host"
	"tenon/internal/native/syslib"
	"tenon/internal/text"
)

// ownFiles counts, by absolute path, the shared objects that tenon has loaded itself.
var ownFiles struct {
	sync.Mutex
	count map[string]int
}

// NoteFile records that the region is a copy of a shared object, until Release.
func (r *Region) NoteFile(path string) {
	r.path = syslib.Absolute(path)
	ownFiles.Lock()
	defer ownFiles.Unlock()
	if ownFiles.count == nil {
		ownFiles.count = map[string]int{}
	}
	ownFiles.count[r.path]++
}

func (r *Region) forgetFile() {
	if r.path == "" {
		return
	}
	ownFiles.Lock()
	defer ownFiles.Unlock()
	ownFiles.count[r.path]--
	if ownFiles.count[r.path] == 0 {
		delete(ownFiles.count, r.path)
	}
}

// ErrSecondCopy is matched where a system library needs a file that is loaded as a module.
var ErrSecondCopy = errors.New("the process would have two copies of it")

// openUnlessCopy is dlopen, undone if that brings in a file which tenon has loaded.
func openUnlessCopy(path string) (library, error) {
	var own []string
	ownFiles.Lock()
	for file := range ownFiles.count {
		own = append(own, file)
	}
	ownFiles.Unlock()
	if len(own) > 0 && IsLoaded(path) {
		own = nil
	}
	l, err := dlopen(path, bindNow)
	if err != nil {
		return 0, err
	}
	for _, file := range own {
		if IsLoaded(file) {
			l.close()
			return 0, fmt.Errorf("it needs %s, which is loaded as a module, so %w; load that as a library instead",
				text.Printable(file), ErrSecondCopy)
		}
	}
	return l, nil
}

// IsLoaded reports whether the system's loader has a file, or a library of that soname.
func IsLoaded(name string) bool {
	l, err := dlopen(name, bindLazily|onlyIfLoaded)
	if err == nil {
		l.close()
	}
	return err == nil
}

// Borrow opens a shared object through the system's loader, adds it to the scope, and
// returns its address and symbols.
func (s *Libraries) Borrow(path string, shared *link.Shared) (uint64, *link.Table, error) {
	l, err := s.open(path)
	if err != nil {
		return 0, nil, err
	}
	bias := uint64(*(*uintptr)(host.Pointer(uintptr(l)))) // a link_map starts with it
	// The headers and the build id tell a file that an upgrade has replaced.
	addr, head := shared.Head()
	if !bytes.Equal(host.Bytes(uintptr(bias+addr), uint64(len(head))), head) {
		return 0, nil, errors.New("the system's loader has an earlier version of this file; start the program again")
	}
	base, symbols := shared.Adopt(bias, func(resolver uint64) uint64 { return uint64(resolveIFunc(uintptr(resolver))) })
	return base, symbols, nil
}
