package vmlinux

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"testing"

	"tenon/internal/object"
	"tenon/kmod/internal/types"
)

// tinyKernel is an image with one export, one type, and 300 symbols in the kallsyms
// layout of 32-bit kernels before Linux 4.6.
func tinyKernel() []byte {
	const count, base, structKind = 300, 0xc0000000, 4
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
		{".BTF", append(words(nil, 0x1eb9f, 24, 0, 12, 12, 8, 1, structKind<<24, 896), "\x00module\x00"...)},
	} {
		w.Add(s.name, object.Section{Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC, Addr: base + uint64(i)<<16, Align: 4}, s.data)
	}
	return w.Bytes()
}

func TestOldImageLayout(t *testing.T) {
	file, _, err := unpackImage("tiny", tinyKernel())
	if err != nil {
		t.Fatal(err)
	}
	facts, _ := deriveFacts(file, "")
	symbols, _ := deriveSymbolMap(file)
	if !bytes.Contains(facts, []byte("0x00000007\tone\t")) || !bytes.Contains(facts, []byte(`"StructSize":896`)) ||
		!bytes.HasSuffix(symbols, []byte("c000012b t f00299\n")) {
		t.Errorf("facts %s\nsymbols %s", facts, symbols)
	}
}

func FuzzImage(f *testing.F) {
	f.Add(tinyKernel())
	f.Fuzz(func(_ *testing.T, image []byte) {
		file, _, err := unpackImage("f", image)
		if err != nil {
			return
		}
		_, _ = deriveFacts(file, "")
		_, _ = deriveSymbolMap(file)
		data := file.Bytes(file.Section(".BTF"))
		if base, err := types.Parse(data, nil); err == nil {
			split, _ := types.Parse(data, base)
			_ = split.Validate()
		}
	})
}
