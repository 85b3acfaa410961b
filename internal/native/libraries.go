package native

import (
	"slices"
	"strings"
	"sync"
	"unsafe"

	"tenon/internal/link"
	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
)

// The libraries that a compiler driver links without being asked.
const (
	libm      = "libm.so.6"
	libgcc    = "libgcc_s.so.1"
	libstdcxx = "libstdc++.so.6"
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
	if path == libstdcxx {
		// std::call_once reaches this variable statically, which is no longer possible
		// once any thread has used the library's block, as a throw does.
		systemTLS("_ZSt11__once_call", []string{path}, link.StaticTLS)
	}
	l, err := dlopen(path)
	if err != nil {
		return 0, err
	}
	if _, raced := opened.LoadOrStore(path, l); !raced && path == libstdcxx {
		crashes.demangle = l.lookup("__cxa_demangle")
	}
	return l, nil
}

// Clone returns a scope that can grow without changing this one.
func (s *Libraries) Clone() *Libraries {
	return &Libraries{slices.Clip(s.implied), slices.Clip(s.named), s.Permanent}
}

// Open adds a shared library, by path or by the name that the system knows it by.
func (s *Libraries) Open(path string) error {
	if slices.Contains(startupLibraries, path) || strings.HasPrefix(path, "ld-linux") {
		return nil
	}
	l, err := openOnce(path)
	if err != nil {
		return err
	}
	if entry := (openLibrary{l, path}); !slices.Contains(s.named, entry) {
		s.named = append(s.named, entry)
	}
	if path != libm {
		enableUnwinding() // any other may throw
	}
	return nil
}

// Lookup finds a symbol in the system's libraries.
func (s *Libraries) Lookup(r link.Request) (link.Import, error) {
	if found, ok := supplyBuiltin(r.Name); ok && !r.Linked {
		return found, nil
	}
	if !r.Hidden {
		if found, err := s.find(r); found.Origin != link.Missing || err != nil {
			return found, err
		}
	}
	if r.Weak || r.Linked {
		return link.Import{}, nil
	}
	return supplyFromCompiler(r.Name), nil
}

func (s *Libraries) find(r link.Request) (link.Import, error) {
	if !s.Permanent && strings.HasPrefix(r.Name, "__cxa_thread_atexit") && host.Dlsym() != 0 {
		addr, err := threadAtExit()
		return link.Import{Origin: link.Bound, Addr: uint64(addr)}, err
	}
	found := s.Opened(r)
	// As with --as-needed, a weak reference brings in no library.
	if found.Origin == link.Missing && !r.Weak {
		candidates := []string{libm, libgcc}
		if isCxx(r.Name) {
			candidates = []string{libstdcxx}
		}
		for _, path := range candidates {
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
	return found, nil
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

// isCxx recognises the names that libstdc++ defines.
func isCxx(name string) bool {
	name = link.BareName(name)
	if rest, ok := strings.CutPrefix(name, "__cxa_"); ok {
		return rest != "atexit" && rest != "finalize" && rest != "at_quick_exit"
	}
	return strings.HasPrefix(name, "_Z") && !strings.HasPrefix(name, "_ZGVb") && !strings.HasPrefix(name, "_ZGVd") ||
		strings.HasPrefix(name, "__gxx_") || name == "__dynamic_cast" || name == "__once_proxy"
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
	infoAt := map[bool]uintptr{true: 4, false: 12}[host.Arch.Is64]
	kind := *(*byte)(host.Pointer(*symbol + infoAt)) & 15
	return kind == function || kind == indirect
}
