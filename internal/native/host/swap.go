package host

import "tenon/internal/link"

// SwapPages makes edits, sorted downwards, in a copy of their pages, and moves it into
// place. They are never writable, and never missing for a thread that runs them.
func SwapPages(access link.Access, edits []link.Edit) error {
	start, end := edits[len(edits)-1].Addr&^(PageSize-1), edits[0].Addr+uint64(len(edits[0].New))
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
