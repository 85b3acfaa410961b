//go:build linux && amd64

package main

import (
	"debug/elf"
	endian "encoding/binary"
	"os"
	"strings"
	"testing"

	"tenon/internal/object"
	"tenon/internal/testenv"
)

// greedyObject returns a small object that asks for very much.
func greedyObject(sections int, section object.Section, data []byte, symbols int, name string) []byte {
	w := object.Writer{Header: object.Header{Format: object.Format{Is64: true}, Type: elf.ET_REL, Machine: elf.EM_X86_64}}
	section.Flags = elf.SHF_ALLOC
	w.Add(".data", section, data)
	for range sections - 1 {
		w.Add(".data", section, nil)
	}
	var names object.Strings
	table, offset := make([]object.Symbol, 1+symbols), names.Add(name)
	for i := range symbols {
		table[i+1] = object.Symbol{NameOffset: offset, Section: 1, Info: byte(elf.STT_OBJECT)}
	}
	w.AddSymbols(table, names)
	file := w.Bytes()
	// Every section gets the first one's bytes.
	headers := file[endian.LittleEndian.Uint64(file[40:]):]
	for i := 2; i <= sections; i++ {
		copy(headers[64*i+24:], headers[64+24:64+40])
	}
	return file
}

func TestLimitsRefuseWithLittleMemory(t *testing.T) {
	huge := testenv.Write(t, "huge.o", nil)
	if err := os.Truncate(huge, object.MaxFileSize+1); err != nil {
		t.Fatal(err)
	}
	bytes, zeros := object.Section{Type: elf.SHT_PROGBITS}, object.Section{Type: elf.SHT_NOBITS, Size: 1 << 35}
	for want, path := range map[string]string{
		"names add up":           testenv.Write(t, "a.o", greedyObject(1, bytes, nil, 50000, strings.Repeat("n", 1<<20))),
		"sections overlap":       testenv.Write(t, "a.o", greedyObject(30000, bytes, make([]byte, 1<<20), 0, "")),
		"at most 64 GiB":         testenv.Write(t, "a.o", greedyObject(9, zeros, nil, 0, "")),
		"do not fit":             testenv.Write(t, "a.o", greedyObject(1, zeros, nil, 0, "")),
		"power of two up to 256": testenv.Write(t, "a.o", greedyObject(1, object.Section{Type: elf.SHT_PROGBITS, Align: 1 << 40}, nil, 0, "")),
		"limit of 4096 MiB":      huge,
	} {
		got := testenv.Try(t, "sh", "-c", `ulimit -d 300000 && exec "$0" link --base 0x10000 -o /dev/null "$1"`, binary, path)
		if got.Status != "exit status 2" || !strings.Contains(got.Stderr, want) {
			t.Errorf("got %+v, want %q", got, want)
		}
	}
}
