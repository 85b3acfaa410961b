package native

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"tenon/internal/link"
)

// Patch changes a module while other threads may be running it. Variables and the
// slots of stubs go first, so that code which sees a function's address can call it.
func (r *Region) Patch(edits []link.Edit) error {
	var constant []link.Edit
	for _, e := range edits {
		if r.extent.AccessAt(e.Addr-r.Addr()) == link.Write {
			patchVariable(e)
		} else {
			constant = append(constant, e)
		}
	}
	// Downwards, since constants come after the code.
	slices.SortFunc(constant, func(a, b link.Edit) int { return cmp.Compare(b.Addr, a.Addr) })
	for len(constant) > 0 {
		access, n := r.extent.AccessAt(constant[0].Addr-r.Addr()), 1
		for n < len(constant) && constant[n-1].Addr-constant[n].Addr <= PageSize && r.extent.AccessAt(constant[n].Addr-r.Addr()) == access {
			n++
		}
		if err := swapPages(constant[n-1].Addr, constant[0].Addr+uint64(len(constant[0].New)), access, constant[:n]); err != nil {
			return err
		}
		constant = constant[n:]
	}
	return nil
}

func patchVariable(e link.Edit) {
	order, place := binary.NativeEndian, Pointer(uintptr(e.Addr))
	switch size := uint64(len(e.New)); {
	case size == 8 && e.Addr%8 == 0:
		atomic.CompareAndSwapUint64((*uint64)(place), order.Uint64(e.Old), order.Uint64(e.New))
	case size == 4 && e.Addr%4 == 0:
		atomic.CompareAndSwapUint32((*uint32)(place), order.Uint32(e.Old), order.Uint32(e.New))
	case bytes.Equal(bytesAt(uintptr(e.Addr), size), e.Old):
		copy(bytesAt(uintptr(e.Addr), size), e.New)
	}
}

// swapPages edits a copy of the pages from start to end, and moves it into their
// place. They are never writable, and never missing for a thread that runs them.
func swapPages(start, end uint64, access link.Access, edits []link.Edit) error {
	start &^= PageSize - 1
	size := (end - start + PageSize - 1) &^ (PageSize - 1)
	fresh, err := mapPages(0, size, link.Write)
	if err != nil {
		return err
	}
	pages := bytesAt(fresh, size)
	copy(pages, bytesAt(uintptr(start), size))
	for _, e := range edits {
		copy(pages[e.Addr-start:], e.New)
	}
	if err = protect(fresh, size, access); err == nil {
		err = movePages(fresh, uintptr(start), size)
	}
	if err != nil {
		unmap(fresh, size)
		return err
	}
	if access == link.Execute {
		return protect(uintptr(start), size, access) // for the instruction cache's sake
	}
	return nil
}
