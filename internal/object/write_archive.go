package object

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"strconv"
)

// OutputMember is a member to write, with the symbols that the index lists for it.
type OutputMember struct {
	Name    string
	Data    []byte
	Symbols []string
}

// WriteArchive returns a GNU archive with an index. It holds no dates or owners,
// so the same members give the same bytes.
func WriteArchive(members []OutputMember) ([]byte, error) {
	var b bytes.Buffer
	_, err := StreamArchive(&b, members, func(int, []byte) {})
	return b.Bytes(), err
}

// StreamArchive is WriteArchive for an archive too large to hold. It lets edit
// change a copy of each member's data on its way out, so members can share Data.
func StreamArchive(w io.Writer, members []OutputMember, edit func(member int, data []byte)) (int64, error) {
	var longNames []byte
	names := make([]string, len(members))
	symbols, indexSize, bodySize := 0, 4, 0
	for i, m := range members {
		if names[i] = m.Name + "/"; len(names[i]) > 16 {
			names[i] = "/" + strconv.Itoa(len(longNames))
			longNames = append(append(longNames, m.Name...), "/\n"...)
		}
		symbols += len(m.Symbols)
		for _, s := range m.Symbols {
			indexSize += 4 + len(s) + 1
		}
		bodySize += memberSize(len(m.Data))
	}
	offset := len(archiveMagic) + memberSize(indexSize)
	if longNames != nil {
		offset += memberSize(len(longNames))
	}
	if uint64(offset)+uint64(bodySize) > math.MaxUint32 {
		return 0, errors.New("the archive would be larger than 4 GiB")
	}
	const batch = 256 << 10 // small enough to stay in the processor's cache
	b := append(make([]byte, 0, offset+min(bodySize, 2*batch)), archiveMagic...)

	index := binary.BigEndian.AppendUint32(make([]byte, 0, indexSize), uint32(symbols))
	for _, m := range members {
		for range m.Symbols {
			index = binary.BigEndian.AppendUint32(index, uint32(offset))
		}
		offset += memberSize(len(m.Data))
	}
	for _, m := range members {
		for _, s := range m.Symbols {
			index = append(append(index, s...), 0)
		}
	}
	b = appendMember(b, "/", index)
	if longNames != nil {
		b = appendMember(b, "//", longNames)
	}
	var written int64
	for i := 0; len(b) > 0; i++ {
		if len(b) >= batch || i >= len(members) {
			n, err := w.Write(b)
			written += int64(n)
			if err != nil {
				return written, err
			}
			b = b[:0]
		}
		if i < len(members) {
			start := len(b) + memberHeaderSize
			b = appendMember(b, names[i], members[i].Data)
			edit(i, b[start:][:len(members[i].Data)])
		}
	}
	return written, nil
}

func memberSize(size int) int { return memberHeaderSize + size + size&1 }

func appendMember(b []byte, name string, data []byte) []byte {
	b = append(b, "                0           0     0     644               `\n"...)
	header := b[len(b)-memberHeaderSize:]
	copy(header, name)
	strconv.AppendInt(header[48:48], int64(len(data)), 10)
	b = append(b, data...)
	if len(data)&1 != 0 {
		b = append(b, '\n')
	}
	return b
}
