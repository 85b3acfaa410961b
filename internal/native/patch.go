package native

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sync/atomic"

	"tenon/internal/link"
	"tenon/internal/native/host"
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
		for n < len(constant) && constant[n-1].Addr-constant[n].Addr <= host.PageSize &&
			r.extent.AccessAt(constant[n].Addr-r.Addr()) == access {
			n++
		}
		if err := host.SwapPages(access, constant[:n]); err != nil {
			return err
		}
		constant = constant[n:]
	}
	return nil
}

func patchVariable(e link.Edit) {
	order, place := binary.NativeEndian, host.Pointer(uintptr(e.Addr))
	switch size := uint64(len(e.New)); {
	case size == 8 && e.Addr%8 == 0:
		atomic.CompareAndSwapUint64((*uint64)(place), order.Uint64(e.Old), order.Uint64(e.New))
	case size == 4 && e.Addr%4 == 0:
		atomic.CompareAndSwapUint32((*uint32)(place), order.Uint32(e.Old), order.Uint32(e.New))
	case bytes.Equal(host.Bytes(uintptr(e.Addr), size), e.Old):
		copy(host.Bytes(uintptr(e.Addr), size), e.New)
	}
}
