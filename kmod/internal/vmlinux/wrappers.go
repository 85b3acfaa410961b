package vmlinux

import (
	"bytes"
	"compress/gzip"
	"debug/pe"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod/internal/unpack"
)

// ErrFormat is for a file of any other kind.
var ErrFormat = errors.New("not a kernel image that tenon can read: expected an x86 bzImage, an arm64 Image or an " +
	"ELF vmlinux, which may be packed (gzip, xz, zstd or LZ4) or in an EFI zboot, unified or Android boot image; " +
	"name the kernel's headers or its Module.symvers instead")

// A layer is what is left of an image as its wrappers come off.
type layer struct {
	data []byte
	// size is what data unpacks to, if a wrapper has said.
	size    uint32
	cmdline string
}

// unpackImage returns the ELF file in an image, in memory of its own, and the command line
// that came with it.
func unpackImage(name string, image []byte) (file *object.File, cmdline string, err error) {
	const mostWrappers = 4 // a unified image, zboot and its compression make three
	l, shared := layer{data: image}, true
	for range mostWrappers + 1 {
		switch {
		case object.IsELF(l.data) && shared:
			file, err = object.Parse(name, bytes.Clone(l.data))
			return file, l.cmdline, err
		case object.IsELF(l.data):
			file, err = object.Parse(name, l.data)
			return file, l.cmdline, err
		case holds(l.data, 0x38, "ARM\x64"):
			file, err = restoreARM64(name, l.data)
			return file, l.cmdline, err
		case unpack.CompressionOf(l.data) != unpack.Uncompressed:
			shared = false
			if err := l.decompress(name); err != nil {
				return nil, "", err
			}
		default:
			if err := l.unwrap(); err != nil {
				return nil, "", text.ErrorIn(name, "%w", err)
			}
		}
	}
	return nil, "", text.ErrorIn(name, "%w", ErrFormat)
}

func holds(data []byte, at int, magic string) bool {
	return len(data) >= at && strings.HasPrefix(object.View(data[at:]), magic)
}

func (l *layer) decompress(name string) (err error) {
	var buffer bytes.Buffer
	buffer.Grow(int(min(l.size, unpack.MaxWindow)) + 2*bytes.MinRead)
	l.data, err = unpack.Bytes(name, l.data, &buffer)
	if errors.Is(err, gzip.ErrHeader) && buffer.Len() > 0 { // device trees follow the stream of an Image.gz-dtb
		l.data, err = buffer.Bytes(), nil
	}
	return err
}

func (l *layer) unwrap() error {
	switch {
	case holds(l.data, 0, "ANDROID!"):
		return l.unwrapAndroid()
	case holds(l.data, 0, "MZ") && holds(l.data, 4, "zimg"):
		return l.unwrapZboot()
	case holds(l.data, 0x202, "HdrS"):
		return l.unwrapBzImage()
	case holds(l.data, 0, "MZ"):
		return l.unwrapUnified()
	}
	return ErrFormat
}

// field returns a number from a header, or 0 past the end.
func (l *layer) field(at int) uint64 {
	if at+4 > len(l.data) {
		return 0
	}
	return uint64(binary.LittleEndian.Uint32(l.data[at:]))
}

// text returns a string of up to some length, or what there is of it.
func (l *layer) text(at, length uint64) string {
	rest := l.data[min(at, uint64(len(l.data))):]
	found, _, _ := bytes.Cut(rest[:min(length, uint64(len(rest)))], []byte{0})
	return string(found)
}

// narrow goes on with the part that holds the kernel.
func (l *layer) narrow(wrapper string, start, size uint64) error {
	if size == 0 {
		return fmt.Errorf("this %s holds no kernel", wrapper)
	}
	if start+size > uint64(len(l.data)) {
		return fmt.Errorf("this %s is cut short: its kernel ends at byte %d of %d", wrapper, start+size, len(l.data))
	}
	l.data = l.data[start : start+size]
	return nil
}

// unwrapBzImage follows the x86 boot protocol, version 2.08 and later.
func (l *layer) unwrapBzImage() error {
	const setupSectorsAt, versionAt, payloadAt, payloadSizeAt = 0x1f1, 0x206, 0x248, 0x24c
	if uint16(l.field(versionAt)) < 0x208 || l.field(payloadSizeAt) <= 4 {
		return ErrFormat
	}
	start := (uint64(l.data[setupSectorsAt])+1)*512 + l.field(payloadAt)
	if err := l.narrow("bzImage", start, l.field(payloadSizeAt)); err != nil {
		return err
	}
	// The payload ends in its unpacked size, which only gzip counts as its own.
	l.size = uint32(l.field(len(l.data) - 4))
	if unpack.CompressionOf(l.data) != unpack.Gzip {
		l.data = l.data[:len(l.data)-4]
	}
	return nil
}

func (l *layer) unwrapZboot() error {
	const payloadAt, payloadSizeAt, methodAt, methodSize = 8, 12, 24, 32
	method := l.text(methodAt, methodSize)
	if err := l.narrow("EFI zboot image", l.field(payloadAt), l.field(payloadSizeAt)); err != nil {
		return err
	}
	if unpack.CompressionOf(l.data) == unpack.Uncompressed {
		return fmt.Errorf("it is packed with '%s', so it is %w", text.Printable(method), ErrFormat)
	}
	return nil
}

// unwrapAndroid reads versions 0 to 4 of the header. Before version 1, some vendors kept a size
// where the version is.
func (l *layer) unwrapAndroid() error {
	const kernelSizeAt, pageSizeAt, versionAt = 8, 36, 40
	start := l.field(pageSizeAt)
	switch version := l.field(versionAt); {
	case version == 3 || version == 4:
		start, l.cmdline = 4096, l.text(44, 1536)
	case version < 3 || version >= 2048:
		l.cmdline = l.text(64, 512) + l.text(608, 1024)
	default:
		return fmt.Errorf("its Android boot header is of version %d, so it is %w", version, ErrFormat)
	}
	return l.narrow("Android boot image", start, l.field(kernelSizeAt))
}

// unwrapUnified takes the profile that boots by default. Its sections replace those before it.
func (l *layer) unwrapUnified() error {
	file, err := pe.NewFile(bytes.NewReader(l.data))
	if err != nil {
		return ErrFormat
	}
	var start, size uint64
	profiles := 0
	for _, s := range file.Sections {
		switch length := uint64(min(s.VirtualSize, s.Size)); {
		case s.Name == ".profile":
			profiles++
		case profiles > 1:
		case s.Name == ".linux":
			start, size = uint64(s.Offset), length
		case s.Name == ".cmdline":
			l.cmdline = strings.TrimSpace(l.text(uint64(s.Offset), length))
		}
	}
	if size == 0 {
		return ErrFormat
	}
	return l.narrow("unified kernel image", start, size)
}
