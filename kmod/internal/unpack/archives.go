package unpack

import (
	"archive/tar"
	"encoding/binary"
	"errors"
	"io"
	"strings"

	"tenon/internal/object"
)

// maxPackageSize is the most that a package may unpack to. It is never held whole.
const maxPackageSize = 16 << 30

// A Visitor is called for each regular file in an archive.
type Visitor func(name string, content io.Reader) error

// WalkDeb reads the files that a Debian package installs.
func WalkDeb(name string, data []byte, visit Visitor) error {
	archive, err := object.ParseArchive(name, data)
	if err != nil {
		return err
	}
	for member, err := range archive.Members() {
		if err != nil {
			return err
		}
		if strings.HasPrefix(member.Name, "data.tar") {
			return WalkTar(member.Data, visit)
		}
	}
	return errors.New("not a Debian package: it has no data.tar")
}

// WalkTar reads a tar file, which may be compressed.
func WalkTar(data []byte, visit Visitor) error {
	return Stream(data, func(r io.Reader) error {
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

// WalkRPM skips the lead and two headers, which precede a compressed cpio archive.
func WalkRPM(data []byte, visit Visitor) error {
	offset := uint64(96)
	for _, align := range []uint64{8, 1} {
		if offset+16 > uint64(len(data)) || string(data[offset:offset+3]) != "\x8e\xad\xe8" {
			return errors.New("damaged RPM header")
		}
		entries, size := binary.BigEndian.Uint32(data[offset+8:]), binary.BigEndian.Uint32(data[offset+12:])
		offset = object.AlignUp(offset+16+16*uint64(entries)+uint64(size), align)
	}
	return Stream(data[min(offset, uint64(len(data))):], func(r io.Reader) error {
		return WalkCpio(io.LimitReader(r, maxPackageSize), func(e CpioEntry, content io.Reader) error {
			if !e.IsRegular() || e.Size == 0 {
				return nil
			}
			return visit(e.Name, content)
		})
	})
}
