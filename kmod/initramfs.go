package kmod

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
)

// maxInitramfsSize is the most that is unpacked of an initramfs.
const maxInitramfsSize = 4 << 30

// WalkInitramfs visits each regular file with any content in an initramfs: any number
// of plain cpio archives, such as one of microcode, and then a stream of more in gzip,
// xz, zstd or LZ4.
func WalkInitramfs(image []byte, visit func(name string, content io.Reader) error) error {
	archive := func(r io.Reader) error {
		err := walkCpio(r, visit)
		if errors.Is(err, io.EOF) { // it has no trailer
			return io.ErrUnexpectedEOF
		}
		return err
	}
	if len(image) == 0 {
		return io.ErrUnexpectedEOF
	}
	for bytes.HasPrefix(image, []byte("07070")) {
		rest := bytes.NewBuffer(image)
		if err := archive(rest); err != nil {
			return err
		}
		image = bytes.TrimLeft(rest.Bytes(), "\x00")
	}
	return stream(image, func(unpacked io.Reader) error {
		r := bufio.NewReaderSize(io.LimitReader(unpacked, maxInitramfsSize), 64<<10)
		for {
			switch next, err := r.ReadByte(); {
			case errors.Is(err, io.EOF):
				return nil
			case err != nil:
				return err
			case next != 0:
				if err := cmp.Or(r.UnreadByte(), archive(r)); err != nil {
					return err
				}
			}
		}
	})
}
