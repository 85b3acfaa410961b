package native

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"tenon/internal/link"
	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
	"tenon/internal/text"
)

// Block is a block of thread-local storage. The C library owns them all, so that
// they exist on every thread, whoever starts it. For a module's block, tenon has it
// open a shared object that holds nothing else: see carrier.go.
type Block struct {
	// symbol is at the block's start, or is the one variable that was asked for.
	symbol string
	// libraries define it.
	libraries []string

	handle library
	file   int
	// image is the address of the values that each thread's block starts with.
	image uintptr
	// slot is set if the block is static. The carrier, if there is one, then only asks questions.
	slot *slot

	// resolver, unless it is 0, is a function for the C library to call as it relocates the carrier.
	resolver   uintptr
	beforeOpen func(path string)
}

func newBlock() Block { return Block{symbol: "tenon_tls_" + strconv.FormatInt(blocksMade.Add(1), 10)} }

var errNoStaticRoom = errors.New("the C library has no static thread-local storage left")

// StaticTLSError reports that the C library has no room left for thread-local
// variables that code reaches at a fixed distance from the thread pointer.
type StaticTLSError struct{ Size, Align, InUse uint64 }

func (e *StaticTLSError) Error() string {
	return fmt.Sprintf("needs %d bytes of static thread-local storage, aligned to %d, and the C library cannot spare that; "+
		"recompile with -fPIC, or start the program with GLIBC_TUNABLES=%s=%d", e.Size, e.Align, tlsTunable, e.room())
}

const tlsTunable = "glibc.rtld.optional_static_tls"

func (e *StaticTLSError) room() uint64 { return e.InUse + e.Size + e.Align + 1024 }

var blocksMade atomic.Int64

// Block returns the module's block, for other modules' imports.
func (r *Region) Block() any {
	if r.tls == nil {
		r.tls = new(newBlock())
	}
	return r.tls
}

// TLSBinder returns what creates the block of the module with that name.
func (r *Region) TLSBinder(name string) link.BindTLS {
	return func(tls link.TLS) ([][2]uint64, error) {
		if host.Arch.Dynamic.TLSModule == 0 || host.Dlsym() == 0 {
			return nil, text.ErrorIn(name, "uses thread-local storage, which is not supported on %s", host.Arch.Name)
		}
		answers, err := r.Block().(*Block).create(tls)
		if err != nil {
			return nil, text.ErrorIn(name, "%w", err)
		}
		return answers, nil
	}
}

func (b *Block) create(tls link.TLS) ([][2]uint64, error) {
	for _, request := range tls.Requests {
		if other, ok := request.Block.(*Block); ok && other != b && other.libraries == nil {
			return nil, errors.New("needs a thread-local variable of a module that comes after it; load that one first")
		}
	}
	isOwn := func(r link.TLSRequest) bool { return r.Block == nil || r.Block == b }
	isOwnStatic := func(r link.TLSRequest) bool { return isOwn(r) && r.Kind == link.StaticTLS }
	if !slices.ContainsFunc(tls.Requests, isOwnStatic) {
		return b.open(tls)
	}
	s, err := takeSlot(tls)
	if err != nil {
		return nil, err
	}
	b.slot = s
	requests := slices.Clone(tls.Requests)
	answers := make([][2]uint64, len(tls.Requests))
	for i, request := range requests {
		answers[i][0] = s.offset + request.Offset
		if isOwn(request) {
			requests[i].Block = &s.Block
		}
	}
	if slices.ContainsFunc(tls.Requests, func(r link.TLSRequest) bool { return !isOwnStatic(r) }) {
		answers, err = b.open(link.TLS{Requests: requests})
	}
	b.symbol, b.libraries = s.symbol, s.libraries
	return answers, err
}

// open has the C library load a carrier for the block.
func (b *Block) open(tls link.TLS) ([][2]uint64, error) {
	data, toImage := carrier(b, tls)
	path, file, err := host.MemoryFile(b.symbol, data)
	if err != nil {
		return nil, fmt.Errorf("thread-local storage: %w", err)
	}
	if b.beforeOpen != nil {
		b.beforeOpen(path)
	}
	if b.handle, err = dlopen(path, bindNow); err != nil {
		host.CloseFile(file)
		if strings.Contains(err.Error(), "static TLS") {
			return nil, fmt.Errorf("%w; recompile with -fPIC", errNoStaticRoom)
		}
		return nil, fmt.Errorf("thread-local storage: %w", err)
	}
	b.file, b.libraries = file, []string{path}
	answersAt := b.handle.lookup(answersSymbol)
	b.image = answersAt + uintptr(toImage)
	words := host.Bytes(answersAt, uint64(2*len(tls.Requests))*uint64(host.WordSize))
	answers := make([][2]uint64, len(tls.Requests))
	for i := range answers {
		answers[i] = [2]uint64{host.Arch.Format.Word(words), host.Arch.Format.Word(words[host.WordSize:])}
		words = words[2*host.WordSize:]
		switch request := tls.Requests[i]; {
		case answers[i][0] == 0: // which is no module's number, offset or function
			return nil, errors.New("thread-local storage: the C library did not say where a variable is")
		case request.Kind == link.StaticTLS:
			answers[i][0] += request.Offset
		case request.Kind == link.IndexedTLS:
			answers[i][1] += request.Offset
		}
	}
	return answers, nil
}

// release closes the file last. While the block exists, a debugger may read it.
func (b *Block) release() {
	if b == nil {
		return
	}
	if b.handle != 0 {
		b.handle.close()
		host.CloseFile(b.file)
	}
	if b.slot != nil {
		b.slot.giveBack()
	}
}

// systemTLS finds a thread-local variable of a system library. dlsym would allocate
// the library's block in a way that rules out reaching it statically afterwards.
func systemTLS(name string, libraries []string, kind link.TLSKind) (*Block, bool) {
	name = link.BareName(name)
	variable := &Block{symbol: strings.Clone(name), libraries: append(slices.Clone(libraries), "libc.so.6")}
	probe := &Block{symbol: "tenon_tls_probe"}
	_, err := probe.create(link.TLS{Requests: []link.TLSRequest{{Kind: kind, Block: variable}}})
	if kind != link.StaticTLS { // else the probe is what keeps the library open
		probe.release()
	}
	return variable, err == nil
}

// Errno returns the address of this thread's errno, or nil without a C library.
func Errno() *int32 {
	if location := errnoLocation(); location != 0 {
		return (*int32)(host.Pointer(ccall.Call(location)))
	}
	return nil
}

var errnoLocation = sync.OnceValue(func() uintptr { return libc("__errno_location") })
