package native

import (
	"debug/elf"
	"slices"
	"unsafe"

	"tenon/internal/link"
	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
	"tenon/internal/object"
)

// Interpose makes the system's libraries call a program's own allocators, as they
// would if it had been linked. Otherwise one would free what the other allocated.
func (s *Libraries) Interpose(allocators map[string]uint64) error {
	if len(allocators) == 0 || host.Dlsym() == 0 {
		return nil
	}
	enableUnwinding() // allocates, so it comes first
	c, err := openOnce("libc.so.6")
	if err != nil {
		return err
	}
	for _, l := range slices.Concat([]openLibrary{{library: c}}, s.implied, s.named) {
		if err := l.redirect(allocators); err != nil {
			return err
		}
	}
	return nil
}

// redirect rewrites the library's GOT entries for some functions.
func (l library) redirect(functions map[string]uint64) error {
	const wantLinkMap = 2 // RTLD_DI_LINKMAP
	linkMap := new(*struct{ bias, path uintptr })
	ccall.Call(libc("dlinfo"), uintptr(l), wantLinkMap, uintptr(unsafe.Pointer(linkMap)))
	path, bias := host.GoString((*linkMap).path), uint64((*linkMap).bias)
	return object.WithFile(path, func(data []byte) error { return redirectSlots(path, data, bias, functions) })
}

func redirectSlots(path string, data []byte, bias uint64, functions map[string]uint64) error {
	f, err := object.Parse(path, data)
	if err != nil {
		return err
	}
	dynamic, err := f.Dynamic()
	if err != nil {
		return err
	}
	relro := f.SegmentOfType(elf.PT_GNU_RELRO)
	for _, table := range dynamic.Relocs {
		for i := range table.Len() {
			r := table.At(i)
			if r.Type != host.Arch.Dynamic.JumpSlot && r.Type != host.Arch.Dynamic.GlobalData ||
				int(r.Symbol) >= dynamic.Symbols.Len() {
				continue
			}
			addr, ok := functions[dynamic.Symbols.Name(dynamic.Symbols.At(int(r.Symbol)))]
			if !ok {
				continue
			}
			at, word := bias+r.Offset, host.Arch.AppendWord(nil, addr)
			if relro == nil || r.Offset < relro.Addr || r.Offset >= (relro.Addr+relro.MemSize)&^(host.PageSize-1) {
				copy(host.Bytes(uintptr(at), uint64(len(word))), word)
			} else if err := host.SwapPages(link.Read, []link.Edit{{Addr: at, New: word}}); err != nil {
				return err
			}
		}
	}
	return nil
}
