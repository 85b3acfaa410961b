package native

import (
	"debug/elf"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"tenon/internal/link"
	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
	"tenon/internal/native/syslib"
	"tenon/internal/text"
)

// Libraries is the system's part of a scope. A library that has been opened stays
// for the life of the process, because what it handed out may be anywhere.
type Libraries struct {
	implied []openLibrary // in the order in which they were first needed
	named   []openLibrary
	// Permanent is set if no module will be unloaded.
	Permanent bool
}

type openLibrary struct {
	library
	path string
}

var opened sync.Map // libraries by path

func openOnce(path string) (library, error) {
	if l, ok := opened.Load(path); ok {
		return l.(library), nil
	}
	host.MakeRoomForLibrary()
	isCxx := strings.HasPrefix(filepath.Base(path), "libstdc++.so")
	if isCxx {
		// std::call_once reaches this variable statically, which is no longer possible
		// once any thread has used the library's block, as a throw does.
		systemTLS("_ZSt11__once_call", []string{path}, link.StaticTLS)
	}
	l, err := openUnlessCopy(path)
	if err != nil {
		return 0, err
	}
	if _, raced := opened.LoadOrStore(path, l); !raced && isCxx {
		crashes.demangle = l.lookup("__cxa_demangle")
	}
	return l, nil
}

// Clone returns a scope that can grow without changing this one.
func (s *Libraries) Clone() *Libraries {
	return &Libraries{slices.Clip(s.implied), slices.Clip(s.named), s.Permanent}
}

// Add finds a library as -l does. Shared libraries join the scope, and it returns the
// paths of static ones.
func (s *Libraries) Add(name string, dirs []string) (archives []string, err error) {
	paths, err := syslib.Find(name, dirs)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		if strings.HasSuffix(path, ".a") {
			archives = append(archives, path)
		} else if err := s.Open(path); err != nil {
			return nil, fmt.Errorf("cannot load library %s: %s", text.Printable(name), text.Printable(err.Error()))
		}
	}
	return archives, nil
}

// startupLibraries are in the process from its start, or are empty shells.
var startupLibraries = []string{syslib.Libc, "libdl.so.2", "libpthread.so.0"}

// Open adds a shared library, by path or by the name that the system knows it by.
func (s *Libraries) Open(path string) error {
	if slices.Contains(startupLibraries, path) || strings.HasPrefix(path, "ld-linux") {
		return nil
	}
	_, err := s.open(path)
	return err
}

func (s *Libraries) open(path string) (library, error) {
	l, err := openOnce(path)
	if err != nil {
		return 0, err
	}
	if entry := (openLibrary{l, path}); !slices.Contains(s.named, entry) {
		s.named = append(s.named, entry)
	}
	if path != syslib.Libm {
		enableUnwinding() // any other may throw
	}
	return l, nil
}

// Lookup finds a symbol in the system's libraries.
func (s *Libraries) Lookup(r link.Request) (link.Import, error) { return WithHelpers(r, s.find) }

// WithHelpers puts around a search of libraries the objects that a compiler driver adds.
func WithHelpers(r link.Request, find func(link.Request) (link.Import, error)) (link.Import, error) {
	if found, ok := supplyBuiltin(r.Name); ok && !r.Linked {
		return found, nil
	}
	if !r.Hidden {
		if found, err := find(r); found.Origin != link.Missing || err != nil {
			return found, err
		}
	}
	if r.Weak || r.Linked {
		return link.Import{}, nil
	}
	return supplyFromCompiler(r.Name), nil
}

func (s *Libraries) find(r link.Request) (link.Import, error) {
	if r.TLS && host.Dlsym() != 0 {
		if err := host.HasProc(); err != nil {
			return link.Import{}, fmt.Errorf("thread-local variable %s: %w", link.Display(r.Name), err)
		}
	}
	found := s.Opened(r)
	// As with --as-needed, a weak reference brings in no library.
	if found.Origin == link.Missing && !r.Weak {
		for _, path := range syslib.Implied(r.Name) {
			// One that is not installed just leaves the symbol undefined.
			if l, err := openOnce(path); err == nil && !slices.Contains(s.implied, openLibrary{l, path}) {
				s.implied = append(s.implied, openLibrary{l, path})
				if found = s.Opened(r); found.Origin != link.Missing {
					break
				}
			}
		}
	}
	if found.Origin != link.Missing && mayUnwind(r.Name) {
		enableUnwinding()
	}
	if found.Origin == link.Missing || s.Permanent {
		return found, nil
	}
	return track(r.Name, found)
}

// Opened finds a symbol without opening another library for it.
func (s *Libraries) Opened(r link.Request) link.Import {
	if r.TLS {
		var paths []string
		for _, l := range slices.Concat(s.implied, s.named) {
			paths = append(paths, l.path)
		}
		if host.Arch.Dynamic.TLSModule != 0 && host.Dlsym() != 0 {
			if block, ok := systemTLS(r.Name, paths, link.IndexedTLS); ok {
				return link.Import{Origin: link.Bound, Block: block}
			}
		}
		return link.Import{}
	}
	lookup := library(0).lookup
	if r.Linked {
		lookup = libc
	}
	addr := lookup(r.Name)
	for _, libraries := range [][]openLibrary{s.implied, s.named} {
		for i := 0; i < len(libraries) && addr == 0; i++ {
			addr = libraries[i].lookup(r.Name)
		}
	}
	if addr == 0 {
		return link.Import{}
	}
	return link.Import{Origin: link.Bound, Addr: uint64(addr)}
}

// IsCode reports whether an address that Lookup gave is that of a function.
func IsCode(addr uint64) bool {
	const function, indirect, wantSymbol = 2, 10, 1 // STT_FUNC, STT_GNU_IFUNC, RTLD_DL_SYMENT
	dladdr1 := libc("dladdr1")
	info, symbol := new([4]uintptr), new(uintptr)
	if dladdr1 == 0 || ccall.Call(dladdr1, uintptr(addr), uintptr(unsafe.Pointer(info)),
		uintptr(unsafe.Pointer(symbol)), wantSymbol) == 0 {
		return false
	}
	if *symbol == 0 {
		return true // dlsym gave the unnamed choice of an indirect function
	}
	infoAt := unsafe.Offsetof(elf.Sym32{}.Info)
	if host.Arch.Is64 {
		infoAt = unsafe.Offsetof(elf.Sym64{}.Info)
	}
	kind := *(*byte)(host.Pointer(*symbol + infoAt)) & 15
	return kind == function || kind == indirect
}

// IsAllocator recognises the functions whose memory only their own kin may free:
// malloc and the like, and C++'s operators new and delete.
func IsAllocator(name string) bool {
	if host.Dlsym() == 0 {
		return false // without a C library, there is nothing to replace
	}
	if len(name) > 4 && slices.Contains([]string{"_Znw", "_Zna", "_Zdl", "_Zda"}, name[:4]) {
		return true
	}
	return slices.Contains([]string{
		"malloc", "free", "calloc", "realloc", "reallocarray", "memalign", "posix_memalign", "aligned_alloc",
		"valloc", "pvalloc", "malloc_usable_size", "cfree", "free_sized", "free_aligned_sized",
	}, name)
}
