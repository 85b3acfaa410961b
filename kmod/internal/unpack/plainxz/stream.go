// Package plainxz unpacks the xz files that kernels and their packages come in: one stream, with no
// filter but LZMA2. It has the whole file at hand, so it is much quicker than a general decoder, and
// can start at any block. The format is at https://tukaani.org/xz/xz-file-format.txt.
package plainxz

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash"
	"hash/crc32"
	"hash/crc64"
	"io"
	"slices"
	"sync"
)

var errDamaged = errors.New("xz: data is corrupt")

// A Block unpacks on its own.
type Block struct {
	// Offset is where it starts in what the file unpacks to.
	Offset uint64

	size, window uint64
	packed, sum  []byte
	check        byte
}

const checkNone, checkCRC32, checkCRC64, checkSHA256 = 0, 1, 4, 10

var sumSizes = map[byte]uint64{checkNone: 0, checkCRC32: 4, checkCRC64: 8, checkSHA256: 32}

var le = binary.LittleEndian

// sealed returns what precedes a CRC of it, or nil.
func sealed(data []byte) []byte {
	if end := len(data) - 4; end > 0 && crc32.ChecksumIEEE(data[:end]) == le.Uint32(data[end:]) {
		return data[:end]
	}
	return nil
}

// numbers is a header that is read from the front. It becomes nil at a fault.
type numbers []byte

func (n *numbers) next() uint64 {
	value, size := binary.Uvarint(*n)
	if size <= 0 || size > 9 || size > 1 && (*n)[size-1] == 0 {
		*n = nil
		return 0
	}
	*n = (*n)[size:]
	return value
}

func isPadding(data []byte) bool { return data != nil && len(bytes.Trim(data, "\x00")) == 0 }

// Blocks returns nil for any file that is not plain, has a larger window, or has the least fault in
// its headers. A general decoder will read that, or say what is wrong.
func Blocks(file []byte, maxWindow uint64) (blocks []Block) {
	const headerSize, footerSize = 12, 12
	if len(file) < headerSize+footerSize || !bytes.HasPrefix(file, []byte("\xfd7zXZ\x00\x00")) {
		return nil
	}
	flags := sealed(file[6:headerSize])
	body, footer := file[headerSize:len(file)-footerSize], file[len(file)-footerSize:]
	indexSize := 4 * (uint64(le.Uint32(footer[4:])) + 1)
	sumSize, known := sumSizes[file[7]]
	if !known || string(footer[8:]) != string(flags)+"YZ" || crc32.ChecksumIEEE(footer[4:10]) != le.Uint32(footer) ||
		indexSize > uint64(len(body)) {
		return nil
	}
	index := numbers(sealed(body[uint64(len(body))-indexSize:]))
	body = body[:uint64(len(body))-indexSize]
	if index.next() != 0 {
		return nil
	}
	var offset uint64
	for range index.next() {
		unpadded, size := index.next(), index.next()
		padded := (unpadded + 3) &^ 3
		if unpadded <= sumSize || padded > uint64(len(body)) {
			return nil
		}
		b := Block{Offset: offset, size: size, sum: body[padded-sumSize : padded], check: file[7]}
		if !b.readHeader(body[:unpadded-sumSize]) || b.window > maxWindow ||
			!isPadding(body[unpadded-sumSize:padded-sumSize]) {
			return nil
		}
		blocks, body, offset = append(blocks, b), body[padded:], offset+size
	}
	if len(body) > 0 || len(index) > 3 || !isPadding(index) {
		return nil
	}
	return blocks
}

func (b *Block) readHeader(block []byte) bool {
	const hasPackedSize, hasSize, lzma2 = 0x40, 0x80, "\x21\x01"
	size := 4 * (int(block[0]) + 1)
	if size > len(block) || sealed(block[:size]) == nil || block[1]&^(hasPackedSize|hasSize) != 0 {
		return false
	}
	b.packed = block[size:]
	header := numbers(block[2 : size-4])
	if block[1]&hasPackedSize != 0 && header.next() != uint64(len(b.packed)) ||
		block[1]&hasSize != 0 && header.next() != b.size {
		return false
	}
	if len(header) < 3 || string(header[:2]) != lzma2 || header[2] >= 40 {
		return false
	}
	b.window = uint64(2|header[2]&1) << (header[2]/2 + 11)
	return isPadding(header[3:])
}

// A decoder's window is larger than most modules, so decoders are reused.
var decoders = sync.Pool{New: func() any { return new(decoder) }}

// Stream calls use with a reader of what some blocks unpack to. Each block's checksum is checked at its end.
func Stream(blocks []Block, use func(io.Reader) error) error {
	r := &reader{decoder: decoders.Get().(*decoder), blocks: blocks}
	err := use(r)
	r.packed = nil // the file may be unmapped
	decoders.Put(r.decoder)
	return err
}

type reader struct {
	*decoder
	blocks  []Block // from the one that is being read
	started bool
	sum     hash.Hash
	unread  []byte
	err     error
}

func (r *reader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.err = r.advance()
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *reader) advance() (err error) {
	if len(r.blocks) == 0 {
		return io.EOF
	}
	b := &r.blocks[0]
	if !r.started {
		r.started, r.sum = true, newSum(b.check)
		r.start(b)
	}
	if r.unread, err = r.nextChunk(); err != nil || len(r.unread) > 0 {
		r.sum.Write(r.unread)
		return err
	}
	sum := r.sum.Sum(nil)
	if b.check != checkSHA256 {
		slices.Reverse(sum)
	}
	if b.check != checkNone && !bytes.Equal(sum, b.sum) {
		return errDamaged
	}
	r.blocks, r.started = r.blocks[1:], false
	return nil
}

func newSum(check byte) hash.Hash {
	switch check {
	case checkCRC64:
		return crc64.New(crc64.MakeTable(crc64.ECMA))
	case checkSHA256:
		return sha256.New()
	}
	return crc32.NewIEEE()
}
