// Package unpack reads compressed streams, and the archives that kernels come in.
package unpack

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
	"github.com/mikelolasagasti/xz"
	"github.com/pierrec/lz4/v4"

	"tenon/internal/object"
	"tenon/internal/text"
)

// MaxSize is the most that a compressed module, image or list may unpack to.
const MaxSize = 512 << 20

// MaxWindow bounds the history that a compressed stream may ask for.
const MaxWindow = 128 << 20

// Compression is how a file is packed, named by its usual suffix.
type Compression string

// The kinds of compression.
const (
	Uncompressed Compression = ""
	Gzip         Compression = "gz"
	XZ           Compression = "xz"
	Zstd         Compression = "zst"
	lz4Legacy    Compression = "lz4" // of kernel images only
)

// CompressionOf goes by the first bytes of data.
func CompressionOf(data []byte) Compression {
	switch head := object.View(data); {
	case strings.HasPrefix(head, "\x1f\x8b"):
		return Gzip
	case strings.HasPrefix(head, "\xfd7zXZ\x00"):
		return XZ
	case strings.HasPrefix(head, "\x28\xb5\x2f\xfd"):
		return Zstd
	case strings.HasPrefix(head, "\x02\x21\x4c\x18"):
		return lz4Legacy
	}
	return Uncompressed
}

// A decoder's window is larger than most modules, so decoders are reused.
var xzReaders, zstdReaders sync.Pool

// Stream calls use with a reader of what data unpacks to.
func Stream(data []byte, use func(io.Reader) error) error {
	packed := bytes.NewReader(data)
	switch CompressionOf(data) {
	case Gzip:
		r, err := gzip.NewReader(packed)
		if err != nil {
			return err
		}
		return use(r)
	case XZ:
		if blockOptions(data[min(xzHeaderSize, len(data)):]).isARM64() {
			plain, err := unpackARM64(data)
			if err != nil {
				return err
			}
			return use(bytes.NewReader(plain))
		}
		return streamXZ(packed, use)
	case Zstd:
		return streamPooled(&zstdReaders, packed, use, func() (*zstd.Decoder, error) {
			return zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxWindow))
		})
	case lz4Legacy:
		return use(lz4.NewReader(packed))
	}
	return use(packed)
}

func streamXZ(packed io.Reader, use func(io.Reader) error) error {
	return streamPooled(&xzReaders, packed, use, func() (*xz.Reader, error) { return xz.NewReader(nil, MaxWindow) })
}

type decoder interface {
	io.Reader
	Reset(io.Reader) error
}

func streamPooled[D decoder](pool *sync.Pool, packed io.Reader, use func(io.Reader) error, create func() (D, error)) (err error) {
	d, ok := pool.Get().(D)
	if !ok {
		if d, err = create(); err != nil {
			return err
		}
	}
	if err = d.Reset(packed); err == nil {
		err = use(d)
	}
	if err == nil {
		pool.Put(d)
	}
	return err
}

// Bytes returns data itself if it is not compressed, and otherwise what it
// unpacks to, in buffer's memory.
func Bytes(name string, data []byte, buffer *bytes.Buffer) ([]byte, error) {
	kind := CompressionOf(data)
	if kind == Uncompressed {
		return data, nil
	}
	if err := Stream(data, func(r io.Reader) error { return ReadLimited(r, buffer) }); err != nil {
		return nil, text.ErrorIn(name, "cannot unpack the %s stream: %w", kind, err)
	}
	return buffer.Bytes(), nil
}

// ReadLimited replaces the contents of buffer with all that r has.
func ReadLimited(r io.Reader, buffer *bytes.Buffer) error {
	buffer.Reset()
	const usual = 64 << 20 // past that, doubling the buffer would take far more than the limit
	if n, err := buffer.ReadFrom(io.LimitReader(r, usual)); err != nil || n < usual {
		return err
	}
	whole, err := object.AppendAtMost(buffer.Bytes(), r, MaxSize)
	if errors.Is(err, object.ErrTooLong) {
		return fmt.Errorf("it passes the limit of %d MiB", MaxSize>>20)
	}
	*buffer = *bytes.NewBuffer(whole)
	return err
}
