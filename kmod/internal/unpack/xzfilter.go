package unpack

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/ulikunitz/xz/lzma"
)

// The filters that xz can run before it compresses, by their numbers in its format.
const (
	FilterX86 = iota + 4
	FilterPowerPC
	FilterIA64
	FilterARM
	FilterThumb
	FilterSPARC
	FilterARM64

	filterLZMA2 = 0x21
)

// The checksums of an xz stream that every decoder has.
const (
	CheckNone = iota
	CheckCRC32
)

const xzHeaderSize = 12

// XZOptions are those of a stream's options that a decoder may lack.
type XZOptions struct {
	Check byte
	// Filters come before the compression of the first block. HasOptions is set if one has any.
	Filters    []uint64
	HasOptions bool
	// Joined is set if another stream follows.
	Joined bool

	window int
}

// OptionsOfXZ reads the headers of an xz file.
func OptionsOfXZ(data []byte) XZOptions {
	if len(data) <= xzHeaderSize {
		return XZOptions{}
	}
	options := blockOptions(data[xzHeaderSize:])
	options.Check = data[7]
	before, _, found := bytes.Cut(data[1:], data[:6])
	options.Joined = found && bytes.HasSuffix(bytes.TrimRight(before, "\x00"), []byte("YZ"))
	return options
}

func blockOptions(block []byte) (options XZOptions) {
	const hasPackedSize, hasPlainSize = 0x40, 0x80
	if len(block) < 2 || block[0] == 0 {
		return options
	}
	header := bytes.NewBuffer(block[2:min(blockHeaderSize(block), len(block))])
	number := func() uint64 {
		n, _ := binary.ReadUvarint(header)
		return n
	}
	for _, flag := range []byte{hasPackedSize, hasPlainSize} {
		if block[1]&flag != 0 {
			number()
		}
	}
	for range block[1]&3 + 1 {
		filter := number()
		properties := header.Next(int(min(number(), 4)))
		if filter == filterLZMA2 && len(properties) == 1 {
			window, _ := lzma.DecodeDictCap(properties[0])
			options.window = int(min(window, MaxWindow))
			break
		}
		options.Filters = append(options.Filters, filter)
		options.HasOptions = options.HasOptions || len(properties) > 0
	}
	return options
}

func blockHeaderSize(block []byte) int { return 4 * (int(block[0]) + 1) }

func (o XZOptions) isARM64() bool {
	return len(o.Filters) == 1 && o.Filters[0] == FilterARM64 && !o.HasOptions
}

// unpackARM64 reads a stream with the filter for arm64 code, which none of Go's xz packages has.
func unpackARM64(data []byte) ([]byte, error) {
	check := OptionsOfXZ(data).Check
	if check > CheckCRC32 {
		return nil, errors.New("the arm64 filter is read only with --check=crc32 or none")
	}
	var whole []byte
	var plain bytes.Buffer
	for rest := data[xzHeaderSize:]; len(rest) > 0 && rest[0] != 0; {
		options := blockOptions(rest)
		if !options.isARM64() || blockHeaderSize(rest) > len(rest) {
			return nil, errors.New("a block's header is damaged")
		}
		packed := bytes.NewReader(rest[blockHeaderSize(rest):])
		r, err := lzma.Reader2Config{DictCap: options.window}.NewReader2(packed)
		if err == nil {
			err = ReadLimited(io.MultiReader(bytes.NewReader(whole), r), &plain)
		}
		if err != nil {
			return nil, err
		}
		block := plain.Bytes()[len(whole):]
		undoARM64(block)
		whole = append(whole, block...)
		end := (len(rest) - packed.Len() + 3) &^ 3
		sum := binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(block))[:4*check]
		var intact bool
		rest, intact = bytes.CutPrefix(rest[min(end, len(rest)):], sum)
		if !intact {
			return nil, errors.New("a block's checksum is wrong")
		}
	}
	if !bytes.HasSuffix(data, []byte("YZ")) {
		return nil, io.ErrUnexpectedEOF
	}
	return whole, nil
}

// undoARM64 makes the targets of BL and of nearby ADRP relative again.
func undoARM64(code []byte) {
	for at := 0; at+4 <= len(code); at += 4 {
		word, pc := binary.LittleEndian.Uint32(code[at:]), uint32(at)
		page := word>>29&3 | word>>3&0x1ffffc
		switch {
		case word>>26 == 0x25:
			word = 0x94000000 | (word-pc>>2)&0x3ffffff
		case word&0x9f000000 == 0x90000000 && (page+0x20000)&0x1c0000 == 0:
			page -= pc >> 12
			signs := -(page & 0x20000) & 0xe00000
			word = word&0x9000001f | page&3<<29 | page&0x3fffc<<3 | signs
		}
		binary.LittleEndian.PutUint32(code[at:], word)
	}
}
