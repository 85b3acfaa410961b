package kmod

import (
	"archive/tar"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"tenon/internal/object"
	"tenon/internal/text"
)

type fileFormat int

const (
	listFormat fileFormat = iota
	imageFormat
	packageFormat
)

// format tells what a file that is to stand for a kernel holds.
func (s *source) format() (fileFormat, error) {
	var file object.Partial
	if err := file.Open(s.name); err != nil {
		return 0, err
	}
	defer file.Close()
	head := file.Data[:min(len(file.Data), 64)]
	if compressionOf(head) != Uncompressed {
		file.LoadAll()
		head = make([]byte, 64)
		err := stream(file.Data, func(r io.Reader) error {
			n, _ := io.ReadFull(r, head) // damage shows when the whole is read
			head = head[:n]
			return nil
		})
		if err != nil {
			return 0, text.ErrorIn(s.name, "%w", err)
		}
	}
	switch {
	case object.IsArchive(head), bytes.HasPrefix(head, []byte("\xed\xab\xee\xdb")):
		return packageFormat, nil
	case bytes.IndexByte(head, 0) >= 0, !utf8.Valid(head):
		return imageFormat, nil
	}
	return listFormat, nil
}

// maxPackageSize is the most that a package may unpack to. It is never held whole.
const maxPackageSize = 16 << 30

// A visitor is called for each regular file in an archive.
type visitor func(name string, content io.Reader) error

// openPackage reads a kernel from a .deb or .rpm in one pass.
func openPackage(host string) (*Kernel, error) {
	file, err := object.OpenSparse(host)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	k, r := newKernel(""), new(reader)
	var buffer bytes.Buffer
	visit := func(name string, content io.Reader) error {
		slot := k.slotFor(name)
		if _, isModule := ModuleName(name); slot == nil && !isModule {
			return nil
		}
		if err := readLimited(content, &buffer); err != nil {
			return text.ErrorIn(name, "%w", err)
		}
		if slot != nil {
			*slot = &source{host + "(" + name + ")", append([]byte{}, buffer.Bytes()...)}
			return nil
		}
		m, err := r.parse(name, buffer.Bytes())
		if err == nil {
			k.packaged, err = append(k.packaged, m), m.damage
		}
		return err
	}
	err = object.Guard(func() error {
		if object.IsArchive(file.Data) {
			return walkDeb(host, file.Data, visit)
		}
		return walkRPM(file.Data, visit)
	})
	if err != nil {
		return nil, text.ErrorIn(host, "%w", err)
	}
	if k.image == nil && k.symvers == nil {
		return nil, text.ErrorIn(host, "no kernel image or Module.symvers in this package")
	}
	header, _ := k.utsRelease.text()
	if k.Release = definedString(header, "UTS_RELEASE"); len(k.packaged) > 0 {
		k.Release = cmp.Or(k.Release, k.packaged[0].Release())
	}
	return k, k.findRelease()
}

// slotFor returns where a package's file belongs, or nil if it is of no use.
func (s *sources) slotFor(name string) **source {
	dir, base := path.Split(name)
	stem, _, _ := strings.Cut(base, "-") // in /boot a name ends in the release
	beside := strings.HasSuffix(dir, "boot/") || path.Base(path.Dir(path.Clean(dir))) == "modules"
	var slot **source
	switch {
	case beside && (stem == "vmlinuz" || stem == "vmlinux"):
		slot = &s.image
	case beside && slices.Contains(packedNames("symvers"), stem) || base == "Module.symvers":
		slot = &s.symvers
	case beside && stem == "config" || base == ".config":
		slot = &s.config
	case stem == "System.map":
		slot = &s.systemMap
	case base == "utsrelease.h":
		slot = &s.utsRelease
	case base == "utsversion.h":
		slot = &s.utsVersion
	}
	if slot == nil || *slot != nil {
		return nil
	}
	return slot
}

func walkDeb(name string, data []byte, visit visitor) error {
	archive, err := object.ParseArchive(name, data)
	if err != nil {
		return err
	}
	for member, err := range archive.Members() {
		if err != nil {
			return err
		}
		if strings.HasPrefix(member.Name, "data.tar") {
			return walkTar(member.Data, visit)
		}
	}
	return errors.New("not a Debian package: it has no data.tar")
}

// walkTar reads a tar file, which may be compressed.
func walkTar(data []byte, visit visitor) error {
	return stream(data, func(r io.Reader) error {
		archive := tar.NewReader(io.LimitReader(r, maxPackageSize))
		for {
			h, err := archive.Next()
			if errors.Is(err, io.EOF) {
				return nil
			}
			if err == nil && h.Typeflag == tar.TypeReg && h.Size > 0 {
				err = visit(h.Name, archive)
			}
			if err != nil {
				return err
			}
		}
	})
}

// walkRPM skips the lead and two headers, which precede a compressed cpio archive.
func walkRPM(data []byte, visit visitor) error {
	offset := uint64(96)
	for _, align := range []uint64{8, 1} {
		if offset+16 > uint64(len(data)) || string(data[offset:offset+3]) != "\x8e\xad\xe8" {
			return errors.New("damaged RPM header")
		}
		entries, size := binary.BigEndian.Uint32(data[offset+8:]), binary.BigEndian.Uint32(data[offset+12:])
		offset = object.AlignUp(offset+16+16*uint64(entries)+uint64(size), align)
	}
	return stream(data[min(offset, uint64(len(data))):], func(r io.Reader) error {
		err := walkCpio(io.LimitReader(r, maxPackageSize), visit)
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		return err
	})
}

// walkCpio reads the "newc" format. A header is a magic number and thirteen fields
// of eight hexadecimal digits; the name and the content each end on a multiple of four.
func walkCpio(r io.Reader, visit visitor) error {
	const headerSize, modeField, sizeField, nameField = 110, 1, 6, 11
	for {
		var header [headerSize]byte
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return err
		}
		ok := string(header[:5]) == "07070"
		field := func(i int) uint64 {
			n, valid := parseHex(string(header[6+8*i:][:8]))
			ok = ok && valid
			return n
		}
		mode, size, nameSize := field(modeField), field(sizeField), field(nameField)
		if !ok || nameSize > maxNameLength {
			return errors.New("its payload is no cpio archive, plain or in gzip, xz or zstd")
		}
		padded := make([]byte, object.AlignUp(headerSize+nameSize, 4)-headerSize)
		if _, err := io.ReadFull(r, padded); err != nil {
			return err
		}
		name, content := object.Strings(padded).At(0), &io.LimitedReader{R: r, N: int64(size)}
		if name == "TRAILER!!!" {
			return nil
		}
		if mode&^0o7777 == 0o100000 && size > 0 {
			if err := visit(name, content); err != nil {
				return err
			}
		}
		if _, err := io.CopyN(io.Discard, r, content.N+int64(-size&3)); err != nil {
			return err
		}
	}
}
