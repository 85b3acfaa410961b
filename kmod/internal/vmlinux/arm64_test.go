package vmlinux

import (
	"bytes"
	"debug/pe"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"tenon/internal/object"
	"tenon/internal/testenv/must"
	"tenon/kmod/internal/ko"
)

// An arm64Shape is how a release lays its exports out.
type arm64Shape struct {
	exportLayout
	bigEndian, unversioned, flagged bool
}

// tinyARM64 returns an Image and its exports. Its pointers are left to relocations.
func tinyARM64(shape arm64Shape) (image []byte, exports []ko.Export) {
	const count, base, textOffset = 100, 0xffff000008000000, 0x80000
	f := object.Format{Is64: true, BigEndian: shape.bigEndian}
	image = make([]byte, 4096)
	binary.LittleEndian.PutUint64(image[8:], textOffset)
	copy(image[0x38:], "ARM\x64")
	if shape.bigEndian {
		image[24] = 1
	}
	var crcs, flags, relocations []byte
	names := []byte{0}
	for i := range count {
		e := ko.Export{Name: fmt.Sprintf("f%02d_%d", i%(count/2), i), Owner: ko.Vmlinux, GPLOnly: i >= count/2}
		if shape.flagged {
			e.Name, e.GPLOnly = fmt.Sprintf("f%02d", i), i%2 == 1
			flags = append(flags, byte(i%2))
		}
		if !shape.unversioned {
			e.CRC = ko.CRC(0x9e3779b9 * uint32(i+1))
			crcs = f.AppendUint32(crcs, uint32(e.CRC))
		}
		exports = append(exports, e)
	}
	namesAt := len(image) + count*shape.fields*shape.width(f) + len(crcs) + len(flags)
	point := func(to int) {
		place := uint64(len(image))
		if shape.relative {
			image, place = f.AppendUint32(image, uint32(to-len(image))), 2048 // some other pointer
		} else {
			image = f.AppendWord(image, 0)
		}
		for _, word := range []uint64{base + textOffset + place, 1027, base + textOffset + uint64(to)} {
			relocations = f.AppendWord(relocations, word)
		}
	}
	for i, e := range exports {
		point(64 + 4*i)
		point(namesAt + len(names))
		if shape.fields == 3 {
			point(namesAt)
		}
		names = append(append(names, e.Name...), 0)
	}
	image = slices.Concat(image, crcs, flags, names)
	return slices.Concat(image, make([]byte, -len(image)&7), relocations), exports
}

// The guest tests compare real Images. This has the layouts that those lack.
func TestARM64Layouts(t *testing.T) {
	for name, shape := range map[string]arm64Shape{
		"4.14":        {exportLayout: exportLayout{false, 2}},
		"4.19":        {exportLayout: exportLayout{true, 2}},
		"Android 5.4": {exportLayout: exportLayout{false, 3}},
		"big-endian":  {exportLayout: exportLayout{true, 3}, bigEndian: true},
		"no CRCs":     {exportLayout: exportLayout{true, 3}, unversioned: true},
		"7.1":         {exportLayout: exportLayout{true, 3}, flagged: true},
	} {
		image, want := tinyARM64(shape)
		file, _, err := unpackImage(name, image)
		if err != nil {
			t.Error(err)
			continue
		}
		got, addresses, err := vmlinux{file}.exports()
		if err != nil || !slices.Equal(got, want) || addresses[want[0].Name] != 0xffff000008080040 {
			t.Errorf("%s: %v, at %#x: %v", name, got, addresses[want[0].Name], err)
		}
		if _, _, err := unpackImage(name, image[:4500]); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("%s, cut short: %v", name, err)
		}
	}
}

// tinyUnified is a PE file of some sections, each a name and its contents.
func tinyUnified(sections ...[2]string) []byte {
	le := binary.LittleEndian
	image := append(le.AppendUint32(append([]byte("MZ"), make([]byte, 58)...), 128), make([]byte, 64)...)
	image = must.Get(binary.Append(append(image, "PE\x00\x00"...), le,
		pe.FileHeader{Machine: pe.IMAGE_FILE_MACHINE_ARM64, NumberOfSections: uint16(len(sections))}))
	at, contents := len(image)+40*len(sections), ""
	for _, s := range sections {
		size := uint32(len(s[1]))
		header := pe.SectionHeader32{VirtualSize: size, SizeOfRawData: size}
		header.PointerToRawData = uint32(at + len(contents))
		copy(header.Name[:], s[0])
		image = must.Get(binary.Append(image, le, header))
		contents += s[1]
	}
	return append(image, contents...)
}

func TestUnifiedImageBootsItsFirstProfile(t *testing.T) {
	_, cmdline, err := unpackImage("f", tinyUnified([][2]string{
		{".linux", string(tinyKernel())}, {".cmdline", "base"},
		{".profile", "ID=first"}, {".cmdline", "first\n\x00"}, {".profile", "ID=second"}, {".cmdline", "second"},
	}...))
	if err != nil || cmdline != "first" {
		t.Errorf("got %q, %v", cmdline, err)
	}
}

func FuzzWrappedImage(f *testing.F) {
	image, _ := tinyARM64(arm64Shape{exportLayout: exportLayout{true, 3}})
	size := binary.LittleEndian.AppendUint32(nil, uint32(len(image)))
	f.Add(image)
	f.Add(tinyUnified([2]string{".cmdline", "quiet"}, [2]string{".linux", string(image)}))
	f.Add(slices.Concat([]byte("ANDROID!"), size, make([]byte, 28), []byte{4}, make([]byte, 4096-41), image))
	f.Add(slices.Concat([]byte("MZ\x00\x00zimg\x10\x00\x00\x00"), size, []byte("\x1f\x8b"), image))
	f.Fuzz(func(t *testing.T, image []byte) {
		before := bytes.Clone(image)
		if file, cmdline, err := unpackImage("f", image); err == nil {
			_, _ = deriveFacts(file, cmdline)
			_, _ = deriveSymbolMap(file)
		}
		if !bytes.Equal(image, before) {
			t.Error("the input has changed")
		}
	})
}
