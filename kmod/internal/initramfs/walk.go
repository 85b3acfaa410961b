package initramfs

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"io"

	"tenon/kmod/internal/unpack"
)

// maxSize is the most that is unpacked of an image.
const maxSize = 4 << 30

// walk calls archive for each cpio archive of an image, to read it to its trailer. An image
// is any number of plain ones, such as one of microcode, and then a stream of more.
func walk(image []byte, archive func(io.Reader) error) error {
	if len(image) == 0 {
		return errors.New("it is empty")
	}
	for bytes.HasPrefix(image, []byte(unpack.CpioMagic)) {
		rest := bytes.NewBuffer(image)
		if err := archive(rest); err != nil {
			return err
		}
		image = bytes.TrimLeft(rest.Bytes(), "\x00")
	}
	each := func(unpacked io.Reader) error { return eachArchive(unpacked, archive) }
	if bytes.HasPrefix(image, []byte("BZh")) {
		return each(bzip2.NewReader(bytes.NewReader(image)))
	}
	return unpack.Stream(image, each)
}

func eachArchive(stream io.Reader, archive func(io.Reader) error) error {
	r := bufio.NewReaderSize(io.LimitReader(stream, maxSize), 64<<10)
	for {
		next, err := r.Peek(1)
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case next[0] == 0:
			_, err = r.Discard(1)
		default:
			err = archive(r)
		}
		if err != nil {
			return err
		}
	}
}
