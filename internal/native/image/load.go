//go:build linux && (amd64 || arm64)

package image

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"

	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
	"tenon/internal/native/profile"
)

// loader loads one image. Its file is part of the program, and is trusted as that is.
type loader struct {
	name     string
	file     []byte
	segments []elf.Prog64
	dynamic  []elf.Dyn64
	base     uintptr
}

// Load loads an image for the life of the process, and returns its table. The file must
// never move.
func Load(name string, file []byte) (table unsafe.Pointer, err error) {
	l := &loader{name: name, file: file}
	for _, step := range []func() error{l.read, l.openEmbedded, l.open, l.mapShared, l.patch} {
		if err := step(); err != nil {
			return nil, err
		}
	}
	// The code comes before the table.
	profile.Add(&profile.Code{File: name, Addr: l.base, Size: uintptr(l.value(TagTable)), Functions: l.functions})
	*(*[2]uintptr)(l.at(l.value(TagStart))) = [2]uintptr{host.AddressOf(file), 0}
	ccall.Call(uintptr(l.at(l.value(elf.DT_INIT))), uintptr(len(os.Args)), uintptr(unsafe.Pointer(host.Argv())))
	return l.at(l.value(TagTable)), nil
}

// view returns the same memory as a slice of another type.
func view[To, From any](s []From) []To {
	size := uintptr(len(s)) * unsafe.Sizeof(*new(From))
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), size/unsafe.Sizeof(*new(To)))
}

func (l *loader) at(addr uint64) unsafe.Pointer { return host.Pointer(l.base + uintptr(addr)) }

func (l *loader) bytesOf(s *elf.Prog64) []byte { return l.file[s.Off:][:s.Filesz] }

func (l *loader) value(tag elf.DynTag) uint64 {
	for _, entry := range l.dynamic {
		if entry.Tag == int64(tag) {
			return entry.Val
		}
	}
	return 0
}

func (l *loader) read() error {
	header := &view[elf.Header64](l.file)[0]
	l.segments = view[elf.Prog64](l.file[header.Phoff:])[:header.Phnum]
	for i := range l.segments {
		if s := &l.segments[i]; s.Type == uint32(elf.PT_DYNAMIC) {
			l.dynamic = view[elf.Dyn64](l.bytesOf(s))
		}
	}
	if version := l.value(TagVersion); version == 0 || version > Version {
		return fmt.Errorf("its image has version %d, and this release of tenon reads up to %d; upgrade tenon",
			version, Version)
	}
	return nil
}

// functions reads the full symbol table, which has nothing else.
func (l *loader) functions(yield func(profile.Function) bool) {
	header := &view[elf.Header64](l.file)[0]
	sections := view[elf.Section64](l.file[header.Shoff:])[:header.Shnum]
	isTable := func(s elf.Section64) bool { return s.Type == uint32(elf.SHT_SYMTAB) }
	table := sections[slices.IndexFunc(sections, isTable)]
	names := host.AddressOf(l.file[sections[table.Link].Off:])
	for _, s := range view[elf.Sym64](l.file[table.Off:][:table.Size])[1:] {
		name := host.GoString(names + uintptr(s.Name))
		if !yield(profile.Function{Name: name, Addr: l.base + uintptr(s.Value), Size: uintptr(s.Size)}) {
			return
		}
	}
}

// holding returns the loaded segment that holds an address.
func (l *loader) holding(addr uint64) *elf.Prog64 {
	return &l.segments[slices.IndexFunc(l.segments, func(s elf.Prog64) bool {
		return s.Type == uint32(elf.PT_LOAD) && addr-s.Vaddr < s.Memsz
	})]
}

// openEmbedded opens the shared libraries inside the image, which then answer to their sonames.
func (l *loader) openEmbedded() error {
	for i, entry := range l.dynamic {
		if entry.Tag != int64(TagEmbedded) {
			continue
		}
		// Code in a memory file would be a way round such a policy.
		if err := host.MayMakeCode(); err != nil {
			return err
		}
		s := l.holding(entry.Val)
		path, fd, err := host.MemoryFile(l.name, l.bytesOf(s)[entry.Val-s.Vaddr:][:l.dynamic[i+1].Val])
		if err != nil {
			return err
		}
		if _, err := dlopen(path, fd); err != nil {
			return err
		}
	}
	return nil
}

// dlopen opens a memory file, which stays open for debuggers to read.
func dlopen(path string, fd int) (uintptr, error) {
	runtime.LockOSThread() // dlerror is per thread
	defer runtime.UnlockOSThread()
	// An image has no lazy imports, but the libraries that it needs have thousands.
	handle, err := purego.Dlopen(path, purego.RTLD_LAZY)
	if err == nil {
		return handle, nil
	}
	host.CloseFile(fd)
	if strings.Contains(err.Error(), "static TLS") {
		return 0, errors.New("its thread-local variables are too large or too strictly aligned for code that " +
			"was compiled for an executable; recompile that with -fPIC")
	}
	return 0, errors.New(strings.ReplaceAll(err.Error(), path, "its image"))
}

// isShared reports whether a segment is code or constants. The first has the loader's tables.
func isShared(s *elf.Prog64) bool {
	return s.Type == uint32(elf.PT_LOAD) && s.Flags&uint32(elf.PF_W) == 0 && s.Off != 0
}

func (l *loader) open() error {
	path, fd, err := host.MemoryFile(l.name, nil)
	if err != nil {
		return err
	}
	if err := l.writeSparse(fd); err != nil {
		host.CloseFile(fd)
		return err
	}
	handle, err := dlopen(path, fd)
	if err != nil {
		return err
	}
	table, err := purego.Dlsym(handle, TableSymbol)
	l.base = table - uintptr(l.value(TagTable))
	return err
}

// writeSparse writes the image without its code and constants, and so without its constructors.
func (l *loader) writeSparse(fd int) (err error) {
	write := func(data []byte, offset uint64) {
		for len(data) > 0 && err == nil {
			var n int
			n, err = unix.Pwrite(fd, data, int64(offset))
			data, offset = data[max(n, 0):], offset+uint64(n)
		}
	}
	header := view[elf.Header64](l.file)[0]
	segments := slices.Clone(l.segments)
	header.Shoff, header.Shnum, header.Shstrndx = 0, 0, 0
	for i := range segments {
		switch s := &segments[i]; {
		case isShared(s):
			s.Flags = uint32(elf.PF_R)
		case s.Type == uint32(elf.PT_LOAD):
			write(l.bytesOf(s), s.Off)
		case s.Type == uint32(elf.PT_DYNAMIC): // which comes after the loads
			dynamic := slices.DeleteFunc(slices.Clone(l.dynamic), func(d elf.Dyn64) bool {
				return d.Tag == int64(elf.DT_INIT)
			})
			write(view[byte](dynamic), s.Off)
		}
	}
	write(view[byte]([]elf.Header64{header}), 0)
	write(view[byte](segments), header.Phoff)
	return os.NewSyscallError("write", err)
}

func rights(s *elf.Prog64) int {
	if s.Flags&uint32(elf.PF_X) != 0 {
		return unix.PROT_READ | unix.PROT_EXEC
	}
	return unix.PROT_READ
}

// mapShared fills the gaps, from the program's file if that has the image.
func (l *loader) mapShared() error {
	fd, offset := openProgram(l.file)
	if fd >= 0 {
		defer host.CloseFile(fd)
	}
	for i := range l.segments {
		s := &l.segments[i]
		if !isShared(s) {
			continue
		}
		var err error
		if fd >= 0 {
			_, err = unix.MmapPtr(fd, offset+int64(s.Off), l.at(s.Vaddr), uintptr(s.Filesz),
				rights(s), unix.MAP_PRIVATE|unix.MAP_FIXED)
		} else {
			err = l.copyShared(s)
		}
		if err != nil {
			return fmt.Errorf("mapping its code: %w", err)
		}
	}
	return nil
}

// copyShared is for an image that is not in the program's own file, as in a plugin.
func (l *loader) copyShared(s *elf.Prog64) error {
	_, err := unix.MmapPtr(-1, 0, l.at(s.Vaddr), uintptr(s.Filesz),
		unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_FIXED|unix.MAP_ANONYMOUS)
	if err != nil {
		return err
	}
	return l.edit(s, func(memory []byte) { copy(memory, l.bytesOf(s)) })
}

// edit changes a segment, of which no code has run yet.
func (l *loader) edit(s *elf.Prog64, change func(memory []byte)) error {
	memory := unsafe.Slice((*byte)(l.at(s.Vaddr)), s.Filesz)
	if err := unix.Mprotect(memory, unix.PROT_READ|unix.PROT_WRITE); err != nil {
		return err
	}
	change(memory)
	return unix.Mprotect(memory, rights(s))
}

func (l *loader) patch() error {
	if l.value(TagPatches) == 0 {
		return nil
	}
	p := (*Patch)(l.at(l.value(TagPatches)))
	code := l.holding(p.Addr)
	err := l.edit(code, func(memory []byte) {
		for ; p.Addr != 0; p = (*Patch)(unsafe.Add(unsafe.Pointer(p), unsafe.Sizeof(*p))) {
			field := memory[p.Addr-code.Vaddr:]
			distance := *(*uint64)(l.at(p.Slot)) + p.Addend
			rest := uint64(binary.LittleEndian.Uint32(field)) &^ p.Mask
			binary.LittleEndian.PutUint32(field, uint32(rest|distance>>p.Shift<<p.Position&p.Mask))
		}
	})
	if err != nil {
		return fmt.Errorf("patching code that uses thread-locals: %w; recompile it with -fPIC", err)
	}
	return nil
}
