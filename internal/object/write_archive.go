package object

import (
	"encoding/binary"
	"errors"
	"fmt"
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
		return nil, errors.New("the archive would be larger than 4 GiB")
	}
	b := append(make([]byte, 0, offset+bodySize), archiveMagic...)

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
	for i, m := range members {
		b = appendMember(b, names[i], m.Data)
	}
	return b, nil
}

func memberSize(size int) int { return memberHeaderSize + size + size&1 }

func appendMember(b []byte, name string, data []byte) []byte {
	b = fmt.Appendf(b, "%-16s0           0     0     644     %-10d`\n", name, len(data))
	b = append(b, data...)
	if len(data)&1 != 0 {
		b = append(b, '\n')
	}
	return b
}
