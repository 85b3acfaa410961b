package native

import (
	"fmt"
	"os"
	"reflect"
	"sync"
	_ "unsafe" // for go:linkname

	"tenon/internal/link"
	"tenon/internal/native/ccall"
)

// These follow gdb's JIT interface: it finds the descriptor and the function by
// name, and reads the relevant entry whenever the function is called.
type jitEntry struct {
	next, previous *jitEntry
	file           *byte
	size           uint64
}

const jitRegister, jitUnregister = 1, 2

//go:linkname jitDescriptor __jit_debug_descriptor
var jitDescriptor = struct {
	version, action uint32
	relevant, first *jitEntry
}{version: 1}

//go:linkname jitBreakpoint __jit_debug_register_code
//go:nosplit
//go:norace
func jitBreakpoint() {}

// notifyDebugger calls the empty function as C code. As Go code it would be sent
// preemption signals faster than gdb can step past its breakpoint.
func notifyDebugger() { ccall.Call(reflect.ValueOf(jitBreakpoint).Pointer()) }

var jitLock sync.Mutex

// ShowToDebugger gives gdb ELF files that describe the module.
func (r *Region) ShowToDebugger(files [][]byte) {
	jitLock.Lock()
	defer jitLock.Unlock()
	for _, file := range files {
		e := &jitEntry{next: jitDescriptor.first, file: &file[0], size: uint64(len(file))}
		if e.next != nil {
			e.next.previous = e
		}
		r.debug = append(r.debug, e)
		jitDescriptor.first, jitDescriptor.relevant, jitDescriptor.action = e, e, jitRegister
		notifyDebugger()
	}
}

func debuggerSeesModules() bool {
	jitLock.Lock()
	defer jitLock.Unlock()
	return jitDescriptor.first != nil
}

func (r *Region) hideFromDebugger() {
	jitLock.Lock()
	defer jitLock.Unlock()
	for _, e := range r.debug {
		if e.previous != nil {
			e.previous.next = e.next
		} else {
			jitDescriptor.first = e.next
		}
		if e.next != nil {
			e.next.previous = e.previous
		}
		jitDescriptor.relevant, jitDescriptor.action = e, jitUnregister
		notifyDebugger()
	}
	jitDescriptor.relevant = nil
}

// perfMap is created afresh: /tmp is shared, and process numbers come round again.
var perfMap = sync.OnceValues(func() (*os.File, error) {
	path := fmt.Sprintf("/tmp/perf-%d.map", os.Getpid())
	_ = os.Remove(path)
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL|os.O_APPEND, 0o600)
})

// ShowToPerf adds the module's functions to the file in which perf looks for them.
func (r *Region) ShowToPerf() error { return ShowToPerf(r.image.Symbols) }

// ShowToPerf does that for any symbols.
func ShowToPerf(symbols *link.Table) error {
	file, err := perfMap()
	if err != nil {
		return err
	}
	var lines []byte
	for s := range symbols.All() {
		if s.Kind == link.Function && s.Size > 0 {
			lines = fmt.Appendf(lines, "%x %x %s\n", s.Addr, s.Size, link.Display(s.Name))
		}
	}
	_, err = file.Write(lines)
	return err
}
