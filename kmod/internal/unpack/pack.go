package unpack

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
)

// Pack compresses a module in a way that the kernel's own decoders accept. The same
// data always gives the same bytes.
func Pack(c Compression, data []byte) ([]byte, error) {
	var packed bytes.Buffer
	var w io.WriteCloser
	var err error
	switch c {
	case Uncompressed:
		return data, nil
	case Gzip:
		w = gzip.NewWriter(&packed)
	case XZ:
		w, err = xz.WriterConfig{CheckSum: xz.CRC32, DictCap: min(max(len(data), 4<<10), 1<<20)}.NewWriter(&packed)
	case Zstd:
		w, err = zstd.NewWriter(&packed, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
	default:
		err = fmt.Errorf("modules are not compressed as %s", c)
	}
	if err != nil {
		return nil, err
	}
	_, err = w.Write(data)
	err = errors.Join(err, w.Close())
	return packed.Bytes(), err
}
