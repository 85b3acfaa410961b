package kmod

import (
	"archive/tar"
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"tenon/internal/object"
	"tenon/internal/text"
)

// maxPackageSize is the most that a package may unpack to. It is never held whole.
const maxPackageSize = 16 << 30

// A visitor is called for each regular file in an archive.
type visitor func(name string, content io.Reader) error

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
			n, valid := text.Hex(string(header[6+8*i:][:8]))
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
