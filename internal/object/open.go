package object

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"runtime"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"unsafe"

	"tenon/internal/ledger"
)

// MaxFileSize is the size of the largest input file.
const MaxFileSize = 4 << 30

// maxStreamSize bounds an input that has to be read to its end to be measured.
const maxStreamSize = 512 << 20

// Mapping is a file's contents. Read them under Guard.
type Mapping struct {
	Data []byte
	// File is an open descriptor if this is a shared object, whose segments can be
	// mapped again from the same file. Otherwise it is 0.
	File   int
	mapped bool
	origin origin
	others *atomic.Int32 // the number of its holders but one, if it has been shared
}

// Holds reports whether part is a slice of the contents.
func (m Mapping) Holds(part []byte) bool {
	offset := uintptr(unsafe.Pointer(unsafe.SliceData(part))) - uintptr(unsafe.Pointer(unsafe.SliceData(m.Data)))
	return offset < uintptr(len(m.Data))
}

// Open returns the contents of a file, for as long as the caller needs them.
func Open(path string) (Mapping, error) {
	ledger.Read(path)
	return openFile(path, true)
}

// WithFile calls read, under Guard, with a file's contents, which last only as long as
// the call.
func WithFile(path string, read func(data []byte) error) error {
	ledger.Read(path)
	m, err := openFile(path, false)
	if err != nil {
		return err
	}
	defer m.Close()
	return Guard(func() error { return read(m.Data) })
}

func readStream(path string, r io.Reader) (Mapping, error) {
	data, err := AppendAtMost(nil, r, maxStreamSize)
	if errors.Is(err, ErrTooLong) {
		err = tooLarge(path, maxStreamSize)
	}
	return Mapping{Data: data}, err
}

// ErrTooLong is AppendAtMost's error for a stream that passes the limit.
var ErrTooLong = errors.New("too long")

// AppendAtMost appends all that r has. It keeps the pieces apart until it has seen the end, so a stream
// that is too long takes no more memory than the limit.
func AppendAtMost(data []byte, r io.Reader, limit int) ([]byte, error) {
	pieces := [][]byte{data}
	for size := len(data); size <= limit; {
		piece := make([]byte, min(max(size/4, 16<<10), limit+1-size))
		filled, err := 0, error(nil)
		for filled < len(piece) && err == nil {
			var n int
			n, err = r.Read(piece[filled:])
			filled += n
		}
		pieces = append(pieces, piece[:filled])
		size += filled
		if errors.Is(err, io.EOF) && size <= limit {
			return slices.Concat(pieces...), nil
		}
		if err != nil && size <= limit {
			return nil, err
		}
	}
	return nil, ErrTooLong
}

func tooLarge(path string, limit uint64) error {
	return &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("larger than the limit of %d MiB", limit>>20)}
}

// ErrChanged reports that a mapped file shrank or became unreadable.
var ErrChanged = errors.New("an input file changed or vanished while it was being read")

// Guard runs read, and turns a fault on a mapped file into ErrChanged. It covers
// only the calling goroutine.
func Guard(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		switch p := recover().(type) {
		case nil:
		case interface {
			runtime.Error
			Addr() uintptr
		}:
			err = ErrChanged
		default:
			panic(p)
		}
	}()
	return read()
}
