package vmlinux

import (
	"debug/elf"
	"fmt"
	"slices"
	"testing"

	"tenon/internal/object"
	"tenon/internal/symlist"
	"tenon/internal/testenv/must"
)

// imageWithKallsyms lays the tables out as a release does, after some bytes of padding.
// Each token is one character.
func imageWithKallsyms(f object.Format, release string, padding int, symbols []symlist.Symbol) vmlinux {
	base := symbols[0].Address
	rodata, unit := base+1<<20, f.WordSize()
	if release >= "7.0" {
		unit = 4
	}
	b := make([]byte, padding)
	table := func(count int, entry func(i int) []byte) {
		b = append(b, make([]byte, -len(b)&(unit-1))...)
		for i := range count {
			b = entry(i)
		}
	}
	addresses := func() { table(len(symbols), func(i int) []byte { return f.AppendWord(b, symbols[i].Address) }) }
	offsets := func() {
		table(len(symbols), func(i int) []byte { return f.AppendUint32(b, uint32(symbols[i].Address-base)) })
		table(1, func(int) []byte { return f.AppendWord(b, base) })
	}
	if release == "4.4" {
		addresses()
	} else if release < "6.4" {
		offsets()
	}
	table(1, func(int) []byte { return f.AppendUint32(b, uint32(len(symbols))) })
	var starts []int
	table(len(symbols), func(i int) []byte {
		starts = append(starts, len(b))
		return append(append(b, byte(len(symbols[i].Name)+1), symbols[i].Type), symbols[i].Name...)
	})
	table(len(symbols)/256+1, func(i int) []byte { return f.AppendUint32(b, uint32(starts[256*i]-starts[0])) })
	table(256, func(i int) []byte { return append(b, byte(min(max(i, '!'), '~')), 0) })
	table(256, func(i int) []byte { return f.AppendUint16(b, uint16(2*i)) })
	switch release {
	case "6.4":
		offsets()
	case "7.0":
		table(len(symbols), func(i int) []byte { return f.AppendUint32(b, uint32(symbols[i].Address-rodata-uint64(len(b)))) })
	case "7.0, fixed":
		addresses()
	}
	w := object.Writer{Header: object.Header{Format: f, Type: elf.ET_EXEC}}
	w.Add(".text", object.Section{Type: elf.SHT_NOBITS, Addr: base, Size: 1 << 20}, nil)
	w.Add(".rodata", object.Section{Type: elf.SHT_PROGBITS, Addr: rodata}, b)
	return vmlinux{must.Get(object.Parse("vmlinux", w.Bytes()))}
}

// The guest tests compare real kernels' maps. This has the layouts that those lack.
func TestKallsymsLayouts(t *testing.T) {
	for format, base := range map[object.Format]uint64{{Is64: true}: 0xffffffff81000000, {}: 0xc1000000, {BigEndian: true}: 0xc0000000} {
		symbols := []symlist.Symbol{{Name: "_stext", Address: base, Type: 'T'}}
		for i := range 600 {
			symbols = append(symbols, symlist.Symbol{Name: fmt.Sprint("function_", i), Address: base + uint64(48*i),
				Type: 't'})
		}
		for _, release := range []string{"4.4", "5.10", "6.4", "7.0", "7.0, fixed"} {
			for padding := 64; padding <= 68 && (release != "7.0, fixed" || !format.Is64); padding += 4 {
				if got := imageWithKallsyms(format, release, padding, symbols).kallsyms(); !slices.Equal(got, symbols) {
					t.Errorf("%s, %+v, after %d bytes: got %d symbols, from %v on", release, format, padding, len(got), got[:min(len(got), 2)])
				}
			}
		}
	}
}
