package test

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func compileMIPS(t *testing.T, name, source string) tenon.Source {
	return tenon.Bytes(name, testenv.Read(t, testenv.Compile(t, testenv.MIPSLE.Compiler("gcc -O1"), "m.c", source)))
}

// An emulator has modules linked in its own memory, and runs their functions itself.
func TestEmulatorMemory(t *testing.T) {
	const base = 0x80100000
	ram, calls := make([]byte, 0x4000), []string{}
	word := func(addr uint64) uint64 { return uint64(binary.LittleEndian.Uint32(ram[addr-base:])) }
	var l *tenon.Loader
	l = newLoader(t, tenon.WithMemory(tenon.Memory{Base: base, RAM: ram, PageSize: 16, Call: func(addr uint64, args ...uint64) (uint64, error) {
		_, symbol := l.Locate(addr)
		calls = append(calls, symbol.Name)
		if len(args) == 2 {
			calls = append(calls, cText(&ram[word(args[1]+4)-base]))
		}
		return 0, nil
	}}))
	must.Do(l.Define("host", uint32(0x80000040)))
	fails(t, l.Define("function", func() {}), nil, "another machine")
	source := compileMIPS(t, "a.erl", `extern char host[], late[]; char *pointers[] = {host + 1, late + 2};
		void _init(void) {} void _fini(void) {} int _start(void) { return 0; }`)
	m := must.Get(l.LoadWith(tenon.LoadOptions{Address: base + 0x1000, Args: []string{"argument"}}, source))
	pointers := must.Get(m.Lookup("pointers")).Addr
	equal(t, [2]uint64{word(pointers), word(pointers + 4)}, [2]uint64{0x80000041, 2})
	must.Do(l.Define("late", uint32(0x80000050)))
	equal(t, word(pointers+4), 0x80000052)
	fails(t, errorOf(m.Func("_init")), nil, "another machine")

	other := compileMIPS(t, "b.erl", `char big[0x2000] = {1};`)
	fails(t, errorOf(l.LoadWith(tenon.LoadOptions{Address: base + 0x1000}, other)), nil, "another module is there")
	addr, size := must.Get(l.LoadSources(other)).Bounds()
	if ownAddr, ownSize := m.Bounds(); ownAddr != base+0x1000 || addr != ownAddr+ownSize || size != 0x2000 {
		t.Errorf("got %#x+%#x after %#x+%#x", addr, size, ownAddr, ownSize)
	}
	fails(t, errorOf(l.LoadSources(compileMIPS(t, "c.erl", `char more[0x2000];`))), nil, "do not fit")
	fails(t, errorOf(l.Load(compileC(t, `int other_machine;`))), nil, "expected mipsel (o32)")

	m.SetClearOnUnload(true)
	must.Do(m.Unload())
	equal(t, word(pointers), 0)
	equal(t, strings.Join(calls, " "), "_init _start argument _fini")
}

func TestFixedAddressInThisProcess(t *testing.T) {
	const addr = 0x30000000
	l := newLoader(t)
	object := tenon.File(compileC(t, `int one(void) { return 1; }`))
	m := must.Get(l.LoadWith(tenon.LoadOptions{Address: addr}, object))
	equal(t, must.Get(m.Lookup("one")).Addr, addr)
	equal(t, callInt(t, m, "one"), 1)
	fails(t, errorOf(l.LoadWith(tenon.LoadOptions{Address: addr}, object)), nil, "at 0x30000000")
	fails(t, errorOf(l.LoadWith(tenon.LoadOptions{Address: addr + 8}, object)), nil, "needs a multiple")
}

func TestImageMap(t *testing.T) {
	l := newLoader(t, tenon.WithMemory(tenon.Memory{Base: 0x200000}))
	must.Do(l.Define("host", 0x100))
	must.Get(l.LoadSources(compileMIPS(t, "a.erl", `void host(void), absent(void); void f(void) { host(), absent(); }`)))
	if _, err := l.Image(false); !errors.Is(err, tenon.ErrUndefined) {
		t.Errorf("got %v", err)
	}
	// Version 1 of the map, as users have stored it.
	const stored = `{"version":1,"machine":"mipsel (o32)","base":"0x200000","size":%d,"entry":"0x200000",` +
		`"modules":[{"name":"a.erl","id":"a","address":"0x201000","size":%d,"init":[],"fini":[],` +
		`"symbols":[{"name":"f","address":"0x201000","size":%d}],"imports":[{"name":"host","address":"0x100"}]}],` +
		`"pending":[{"name":"absent","module":"a.erl"}]}`
	image := must.Get(l.Image(true))
	want := fmt.Sprintf(stored, len(image.Bytes), image.Modules[0].Size, image.Modules[0].Symbols[0].Size)
	image.ABI, image.Finish = nil, 0 // which came later
	equal(t, string(must.Get(json.Marshal(image))), want)
	var again tenon.Image
	must.Do(json.Unmarshal([]byte(want), &again))
	equal(t, again.Modules[0].Address, 0x201000)
}

func TestReadSymbols(t *testing.T) {
	read := func(text string) (map[string]uint64, error) {
		return tenon.ReadSymbols(tenon.Bytes("System.map", []byte(text)))
	}
	got := must.Get(read("\ufeffhost.o:\r\n\r\nC0100000 T start\r\n0x10 00000004 D sized\n20\tW\tweak\n30 T weak\n40 t local\n  U undefined\n50 T in_module\t[mod]\n"))
	if want := map[string]uint64{"start": 0xc0100000, "sized": 0x10, "weak": 0x30, "in_module": 0x50}; !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
	fails(t, errorOf(read("10 T a\nrubbish\n")), nil, "System.map:2: expected an address")
	fails(t, errorOf(read("10 T a\n20 T a\n")), nil, "System.map:2: a is at both 0x10 and 0x20")

	library := testenv.Library(t, "libz.so.1")
	fromELF := must.Get(tenon.ReadSymbols(tenon.File(library)))
	fromNM := must.Get(read(testenv.Run(t, "nm", "-DS", library)))
	if !maps.Equal(fromELF, fromNM) || !slices.Contains(slices.Collect(maps.Keys(fromNM)), "inflate") {
		t.Errorf("the file gives %v\nnm gives %v", fromELF, fromNM)
	}
}
