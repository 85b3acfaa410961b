// Package profile has Go's CPU profiler name the functions of loaded code.
package profile

import (
	"cmp"
	"iter"
	"slices"
	"sync"
)

// A Function is a named range of code.
type Function struct {
	Name       string
	Addr, Size uintptr
}

// Code is the memory of one module.
type Code struct {
	File       string
	Addr, Size uintptr
	// Functions is called at most once, from any goroutine, and only if there is a profile.
	Functions iter.Seq[Function]

	sorted []Function // with a NUL after each name
}

// keptAfterRemoval bounds the code that has gone, but that a profile may still have to name
// when it is written.
const keptAfterRemoval = 64

var known struct {
	sync.Mutex
	present map[*Code]struct{}
	removed []*Code
}

// Add makes code known. It costs next to nothing until a profile is taken.
func Add(c *Code) {
	known.Lock()
	defer known.Unlock()
	if known.present == nil {
		known.present = map[*Code]struct{}{}
		go awaitProfiler() // which would add a sixth to the first load of a small object
	}
	known.present[c] = struct{}{}
}

// Remove comes before the code's Functions stop working.
func Remove(c *Code) {
	known.Lock()
	defer known.Unlock()
	if _, ok := known.present[c]; ok && hasProfiled() {
		c.read()
		known.removed = append(known.removed[max(len(known.removed)+1-keptAfterRemoval, 0):], c)
	}
	delete(known.present, c)
}

func (c *Code) read() {
	if c.Functions == nil {
		return
	}
	for f := range c.Functions {
		f.Name += "\x00"
		c.sorted = append(c.sorted, f)
	}
	slices.SortStableFunc(c.sorted, func(a, b Function) int { return cmp.Compare(a.Addr, b.Addr) })
	c.sorted = slices.CompactFunc(c.sorted, func(a, b Function) bool { return a.Addr == b.Addr })
	c.File, c.Functions = c.File+"\x00", nil
}

// find returns the function at an address, with C strings for its name and file.
func find(pc uintptr) (f Function, file string) {
	known.Lock()
	defer known.Unlock()
	var code *Code
	for _, c := range known.removed {
		if pc-c.Addr < c.Size {
			code = c
		}
	}
	for c := range known.present {
		if pc-c.Addr < c.Size {
			code = c
		}
	}
	if code == nil {
		return Function{}, ""
	}
	code.read()
	after, _ := slices.BinarySearchFunc(code.sorted, pc+1, func(f Function, pc uintptr) int {
		return cmp.Compare(f.Addr, pc)
	})
	if after == 0 {
		return Function{}, ""
	}
	f = code.sorted[after-1]
	if f.Size != 0 && pc-f.Addr >= f.Size { // a label in assembly code has no size
		return Function{}, ""
	}
	return f, code.File
}
