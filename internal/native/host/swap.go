package host

import "tenon/internal/link"

// SwapPages edits a copy of the pages from start to end, and moves it into their
// place. They are never writable, and never missing for a thread that runs them.
func SwapPages(start, end uint64, access link.Access, edits []link.Edit) error {
	start &^= PageSize - 1
	size := (end - start + PageSize - 1) &^ (PageSize - 1)
	fresh, err := Map(0, size, link.Write)
	if err != nil {
		return err
	}
	pages := Bytes(fresh, size)
	copy(pages, Bytes(uintptr(start), size))
	for _, e := range edits {
		copy(pages[e.Addr-start:], e.New)
	}
	if err = Protect(fresh, size, access); err == nil {
		err = movePages(fresh, uintptr(start), size)
	}
	if err != nil {
		Unmap(fresh, size)
		return err
	}
	if access == link.Execute {
		return Protect(uintptr(start), size, access) // for the instruction cache's sake
	}
	return nil
}
