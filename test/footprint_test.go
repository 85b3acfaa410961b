package test

import (
	"bytes"
	"fmt"
	"runtime"
	"runtime/debug"
	"testing"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

// footprint returns the number of mappings and the resident size in KiB.
func footprint(t *testing.T) (mappings, resident int) {
	debug.FreeOSMemory()
	var pages int
	must.Get(fmt.Sscan(string(testenv.Read(t, "/proc/self/statm")), new(int), &pages))
	return bytes.Count(testenv.Read(t, "/proc/self/maps"), []byte("\n")), pages * 4
}

// staysFlat fails if repeating a cycle costs mappings or memory.
func staysFlat(t *testing.T, cycles int, cycle func()) {
	if testing.Short() {
		t.Skip("the race detector's own memory grows")
	}
	for range cycles / 10 {
		cycle()
	}
	// The slack is for threads that the runtime may start. A leak of one page a cycle is many
	// times that, and unlike a burst of threads it comes again in the second round.
	var mappings, resident, mappingsAfter, residentAfter int
	for range 2 {
		mappings, resident = footprint(t)
		for range cycles {
			cycle()
		}
		mappingsAfter, residentAfter = footprint(t)
		if mappingsAfter <= mappings+20 && residentAfter <= resident+2048 {
			return
		}
	}
	t.Errorf("mappings went from %d to %d, and resident KiB from %d to %d",
		mappings, mappingsAfter, resident, residentAfter)
}

func TestLoadAndUnloadLeaveMemoryFlat(t *testing.T) {
	archive := testenv.Library(t, "libz.a")
	object := compileC(t, `
		#include <stdlib.h>
		#include <zlib.h>
		void note(void);
		int run(void) { atexit(note); return crc32(0, (const void *)"a", 1) == 0xe8b7be43; }`)
	lasting, calls := newLoader(t), 0
	must.Do(lasting.Define("note", func() { calls++ }))
	staysFlat(t, 10000, func() {
		m := must.Get(lasting.Load(object, archive))
		equal(t, callInt(t, m, "run"), 1)
		must.Do(m.Unload())

		l := must.Get(tenon.New())
		must.Do(l.Define("note", func() {}))
		must.Get(l.Load(object, archive))
		must.Do(l.Close())
	})
	equal(t, calls, 11000)
}

// Lua reaches stderr with a 32-bit displacement, so it must lie near the C library.
func TestLuaLoadsAfterTheHeapHasGrown(t *testing.T) {
	if testing.Short() {
		t.Skip("the race detector would touch all of the heap")
	}
	var heap [][]byte
	for range 64 {
		heap = append(heap, make([]byte, 64<<20))
	}
	object := compileC(t, `
		#include <lua5.4/lauxlib.h>
		#include <lua5.4/lualib.h>
		int run(void) {
			lua_State *lua = luaL_newstate();
			luaL_openlibs(lua);
			(void)luaL_dostring(lua, "return io.stderr:flush() and 6 * 7");
			return lua_tointeger(lua, -1);
		}`)
	equal(t, callInt(t, must.Get(newLoader(t).Load(object, testenv.Library(t, "liblua5.4.a"))), "run"), 42)
	runtime.KeepAlive(heap)
}

func TestSharedObjectsLeaveMemoryFlat(t *testing.T) {
	l, library := newLoader(t), ownCopy(t, "libz.so.1")
	staysFlat(t, 2000, func() { must.Do(must.Get(l.Load(library)).Unload()) })
}
