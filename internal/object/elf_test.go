package object_test

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"tenon/internal/object"
	"tenon/internal/testenv"
)

// agreesWithDebugELF parses data with both readers and compares all they see.
func agreesWithDebugELF(t interface{ Fatalf(string, ...any) }, data []byte) *object.File {
	want, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		t.Fatalf("debug/elf: %v", err)
	}
	f, err := object.Parse("test", data)
	if err != nil || f.Machine != want.Machine || f.Type != want.Type || len(f.Sections) != len(want.Sections) || len(f.Segments) != len(want.Progs) {
		t.Fatalf("got %+v, %v; want %+v", f, err, want.FileHeader)
	}
	for i, w := range want.Sections {
		s := &f.Sections[i]
		if *s != (object.Section{s.NameOffset, w.Type, w.Flags, w.Link, w.Info, w.Addr, w.Offset, w.FileSize, w.Addralign, w.Entsize}) || f.SectionName(s) != w.Name {
			t.Fatalf("section %d: got %+v, want %+v", i, s, w.SectionHeader)
		}
	}
	for i, w := range want.Progs {
		if s := f.Segments[i]; s != (object.Segment{Type: w.Type, Flags: w.Flags, Offset: w.Off, Addr: w.Vaddr,
			LoadAddr: w.Paddr, FileSize: w.Filesz, MemSize: w.Memsz, Align: w.Align}) {
			t.Fatalf("segment %d: got %+v, want %+v", i, s, w.ProgHeader)
		}
	}
	wantSymbols, _ := want.Symbols()
	symbols, err := f.Symbols(elf.SHT_SYMTAB)
	if err != nil || max(symbols.Len()-1, 0) != len(wantSymbols) {
		t.Fatalf("got %d symbols, %v; want %d", symbols.Len(), err, len(wantSymbols))
	}
	for i, w := range wantSymbols {
		s := symbols.At(i + 1)
		if symbols.Name(s) != w.Name || s.Info != w.Info || s.Other != w.Other || uint16(s.Section) != uint16(w.Section) || s.Value != w.Value || s.Size != w.Size {
			t.Fatalf("symbol %d: got %+v, want %+v", i+1, s, w)
		}
	}
	return f
}

func TestReadsEveryClassAndByteOrder(t *testing.T) {
	for _, target := range []string{"x86_64", "i386", "aarch64_be", "mips", "mips64el", "powerpc", "s390x"} {
		t.Run(target, func(t *testing.T) {
			path := testenv.Compile(t, "clang-19 -fcommon --target="+target+"-linux-gnu", "a.c",
				`extern int far[]; int tentative, *p = far - 3; void g(void); void f(void) { g(); }`)
			f := agreesWithDebugELF(t, testenv.Read(t, path))
			listing := testenv.Run(t, "llvm-readobj-19", "-r", "--expand-relocs", path)
			for i := range f.Sections {
				if !f.Sections[i].IsRelocs() {
					continue
				}
				relocs, _ := f.Relocs(&f.Sections[i])
				for _, r := range relocs.Read(0, make([]object.Reloc, 99)) {
					var entry string
					entry, listing, _ = strings.Cut(listing[strings.Index(listing, "Offset:"):], "}")
					if !strings.HasPrefix(entry, fmt.Sprintf("Offset: 0x%X\n", r.Offset)) || !strings.Contains(entry, fmt.Sprintf("(%d)\n      Symbol", r.Type)) ||
						!strings.Contains(entry, fmt.Sprintf(" (%d)\n", r.Symbol)) || strings.Contains(entry, "FFFFF4\n") != (r.Addend == -12) {
						t.Errorf("got %+v for %s", r, entry)
					}
				}
			}
			if strings.Contains(listing, "Offset:") {
				t.Errorf("missed %s", listing)
			}
		})
	}
	agreesWithDebugELF(t, testenv.Read(t, testenv.Library(t, "libz.so.1")))
}

func TestWrittenFilesReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := object.Writer{Header: object.Header{
			Format: object.Format{Is64: rapid.Bool().Draw(t, "64"), BigEndian: rapid.Bool().Draw(t, "big")},
			Type:   elf.ET_REL, Machine: elf.EM_MIPS,
		}}
		contents := rapid.SliceOf(rapid.Byte()).Draw(t, "contents")
		text := w.Add(".text", object.Section{Type: elf.SHT_PROGBITS, Addr: 0x1234, Align: 4}, contents)
		w.Segments = []object.OutputSegment{{Segment: object.Segment{Type: elf.PT_LOAD, Align: 4096}, First: text, Last: text}}
		var names object.Strings
		symbol := object.Symbol{NameOffset: names.Add("name"), Section: object.SectionAbsolute, Info: 0x12, Value: uint64(rapid.Uint32().Draw(t, "value"))}
		reloc := object.Reloc{Offset: 4, Symbol: 1, Type: uint32(rapid.Byte().Draw(t, "type")), Addend: int64(rapid.Int32().Draw(t, "addend"))}
		table := w.AddRelocs(text, w.AddSymbols([]object.Symbol{{}, symbol}, names), []object.Reloc{reloc}, true)

		f := agreesWithDebugELF(t, w.Bytes())
		symbols, _ := f.Symbols(elf.SHT_SYMTAB)
		relocs, _ := f.Relocs(&f.Sections[table])
		if !bytes.Equal(f.SegmentBytes(&f.Segments[0]), contents) || f.Segments[0].Offset != 0x234 || symbols.At(1) != symbol || relocs.At(0) != reloc {
			t.Fatalf("got %+v, %+v and %+v", f.Segments[0], symbols.At(1), relocs.At(0))
		}
	})
}

func TestWrittenArchiveSuitsBinutils(t *testing.T) {
	data, err := object.WriteArchive([]object.OutputMember{
		{Name: "odd.txt", Data: []byte("abc"), Symbols: []string{"one"}},
		{Name: "a-name-too-long-for-the-header.txt", Data: []byte("de"), Symbols: []string{"two", "three"}},
	})
	if err != nil {
		t.Fatal(err)
	}
	path := testenv.Write(t, "lib.a", data)
	got := testenv.Run(t, "ar", "p", path) + testenv.Try(t, "llvm-nm-19", "--print-armap", path).Stdout
	if !strings.HasPrefix(got, "abcde") || !strings.Contains(got, "three in a-name-too-long-for-the-header.txt") {
		t.Error(got)
	}
}

func TestFileThatShrinksUnderItsMapping(t *testing.T) {
	path := testenv.Write(t, "libz.a", testenv.Read(t, testenv.Library(t, "libz.a")))
	m, err := object.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	if err := os.Truncate(path, 0); err != nil {
		t.Fatal(err)
	}
	err = object.Guard(func() error {
		_, err := object.ParseArchive(path, m.Data)
		return err
	})
	if !errors.Is(err, object.ErrChanged) {
		t.Errorf("got %v", err)
	}
}

func TestEditingLeavesTheInputAlone(t *testing.T) {
	w := object.Writer{Header: object.Header{Format: object.Format{Is64: true}, Type: elf.ET_REL}}
	code := w.Add(".text", object.Section{Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC}, make([]byte, 8))
	w.AddRelocs(code, w.AddSymbols(make([]object.Symbol, 1), nil), []object.Reloc{{Type: 1}}, true)
	input := w.Bytes()
	e, err := object.Edit("a.o", input)
	if err != nil {
		t.Fatal(err)
	}
	e.RelocsOf(code).Relocs[0].Addend = 7
	if !bytes.Equal(input, w.Bytes()) {
		t.Error("the edit shows in the input")
	}
}
