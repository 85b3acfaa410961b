package kmod

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"testing"

	"tenon/internal/object"
	"tenon/kmod/internal/unpack"
)

func FuzzLists(f *testing.F) {
	f.Add("0x1\ta\tvmlinux\tEXPORT_SYMBOL_GPL\tNS\n")
	f.Add("ffffffff81000000 T _stext\n U x\n")
	f.Add("[list]\n  a # b\n")
	f.Add("search a \\\n b\noverride a 6.* b\n")
	f.Add("CONFIG_A=y\n")
	f.Add("070701" + strings.Repeat("00000002", 13) + "a\x00bc\x00\x00")
	f.Fuzz(func(t *testing.T, content string) {
		if rows, err := parseSymvers("f", content); err == nil {
			if again, err := parseSymvers("f", string(appendSymvers(nil, rows))); err == nil && len(again) != len(rows) {
				t.Errorf("%d rows became %d", len(rows), len(again))
			}
		}
		_, _ = ParseSymbolMap("f", content)
		_ = (&StableABI{map[string]bool{}}).add("f", content)
		_, _ = NewKernel("", "", content).Config("CONFIG_A")
		new(SearchOrder).parse(content, "6.1")
		skip := func(string, io.Reader) error { return nil }
		skipEntry := func(unpack.CpioEntry, io.Reader) error { return nil }
		_, _, _ = unpack.WalkRPM([]byte(content), skip), unpack.WalkDeb("f", []byte(content), skip), unpack.WalkCpio(strings.NewReader(content), skipEntry)
	})
}

// tinyKernel is an image with one export, one type, and 300 symbols in the kallsyms
// layout of 32-bit kernels before Linux 4.6.
func tinyKernel() []byte {
	const count, base = 300, 0xc0000000
	words := func(b []byte, values ...uint32) []byte {
		b = append(b, make([]byte, -len(b)&3)...)
		for _, v := range values {
			b = binary.LittleEndian.AppendUint32(b, v)
		}
		return b
	}
	var rodata, index []byte
	for i := range uint32(count) {
		rodata = words(rodata, base+i)
	}
	rodata = append(words(rodata, count), "\x07T_stext"...)
	for i := 1; i < count; i++ {
		rodata = fmt.Appendf(rodata, "\x07tf%05d", i)
	}
	rodata = words(rodata, 0, 256*8)
	for token := range 256 {
		rodata = append(rodata, byte(min(max(token, '!'), '~')), 0)
		index = binary.LittleEndian.AppendUint16(index, uint16(2*token))
	}
	w := object.Writer{Header: object.Header{Type: elf.ET_EXEC, Machine: elf.EM_386}}
	for i, s := range []struct {
		name string
		data []byte
	}{
		{".text", make([]byte, 16)}, {"__ksymtab_strings", []byte("one\x00")}, {"__ksymtab", words(nil, base, base+1<<16)},
		{"__kcrctab", words(nil, 7)}, {".rodata", append(rodata, index...)},
		{".BTF", append(words(nil, 0x1eb9f, 24, 0, 12, 12, 8, 1, btfStruct<<24, 896), "\x00module\x00"...)},
	} {
		w.Add(s.name, object.Section{Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC, Addr: base + uint64(i)<<16, Align: 4}, s.data)
	}
	return w.Bytes()
}

func TestOldImageLayout(t *testing.T) {
	file, err := unpackImage("tiny", tinyKernel())
	if err != nil {
		t.Fatal(err)
	}
	facts, _ := deriveFacts(file)
	symbols, _ := deriveSymbolMap(file)
	if !bytes.Contains(facts, []byte("0x00000007\tone\t")) || !bytes.Contains(facts, []byte(`"StructSize":896`)) ||
		!bytes.HasSuffix(symbols, []byte("c000012b t f00299\n")) {
		t.Errorf("facts %s\nsymbols %s", facts, symbols)
	}
}

func FuzzImage(f *testing.F) {
	f.Add(tinyKernel())
	f.Fuzz(func(_ *testing.T, image []byte) {
		file, err := unpackImage("f", image)
		if err != nil {
			return
		}
		_, _ = deriveFacts(file)
		_, _ = deriveSymbolMap(file)
		data := file.Bytes(file.Section(".BTF"))
		if base, err := parseBTF(data, nil); err == nil {
			split, _ := parseBTF(data, base)
			_, _ = split.validate()
		}
	})
}
