package unpack

import (
	"encoding/binary"
	"errors"
	"strings"

	"tenon/internal/object"
)

const rpmMagic = "\xed\xab\xee\xdb"

// The tags of a header that are of use.
const (
	tagVersion    = 1001
	tagRelease    = 1002
	tagArch       = 1022
	tagSizes      = 1028
	tagModes      = 1030
	tagFlags      = 1037
	tagInodes     = 1096
	tagDirIndexes = 1116
	tagBaseNames  = 1117
	tagDirNames   = 1118
	tagLongSizes  = 5008
)

var errRPMHeader = errors.New("damaged RPM header")

// An rpmHeader has 16 bytes for each tag: its number, its type, an offset into the store, and a count.
type rpmHeader struct{ index, store []byte }

// openRPM reads the second of the two headers that lie between the lead and a compressed cpio archive.
func openRPM(data []byte) (*Package, error) {
	var h rpmHeader
	offset := uint64(96)
	for _, align := range []uint64{8, 1} {
		if offset+16 > uint64(len(data)) || string(data[offset:offset+3]) != "\x8e\xad\xe8" {
			return nil, errRPMHeader
		}
		store := offset + 16 + 16*uint64(binary.BigEndian.Uint32(data[offset+8:]))
		end := store + uint64(binary.BigEndian.Uint32(data[offset+12:]))
		if end > uint64(len(data)) {
			return nil, errRPMHeader
		}
		h = rpmHeader{data[offset+16 : store], data[store:end]}
		offset = object.AlignUp(end, align)
	}
	p := &Package{isRPM: true, payload: data[offset:], Architecture: strings.Join(h.strings(tagArch), "")}
	p.Version = strings.Join(append(h.strings(tagVersion), h.strings(tagRelease)...), "-")
	return p, p.readRPMFiles(h)
}

func (p *Package) readRPMFiles(h rpmHeader) error {
	names := h.strings(tagBaseNames)
	dirs := h.strings(tagDirNames)
	dirIndexes := h.numbers(tagDirIndexes, 4)
	modes := h.numbers(tagModes, 2)
	flags := h.numbers(tagFlags, 4)
	inodes := h.numbers(tagInodes, 4)
	sizes := h.numbers(tagLongSizes, 8)
	if len(sizes) == 0 {
		sizes = h.numbers(tagSizes, 4)
	}
	if min(len(dirIndexes), len(modes), len(flags), len(inodes), len(sizes)) < len(names) {
		return errRPMHeader
	}
	const ghost, maxPath = 1 << 6, 4096 // a ghost is owned by the package, but is not in it
	holders := map[uint64]int{}         // of several hard links, the last has the content
	p.numbered = make([]CpioEntry, len(names))
	for i, name := range names {
		if dirIndexes[i] >= uint64(len(dirs)) || len(dirs[dirIndexes[i]]) > maxPath || sizes[i] > maxPackageSize {
			return errRPMHeader
		}
		e := CpioEntry{Name: dirs[dirIndexes[i]] + name, mode: modes[i]}
		if e.IsRegular() || e.IsSymlink() {
			e.Size = sizes[i]
		}
		if e.IsRegular() && e.Size > 0 && flags[i]&ghost == 0 {
			if earlier, linked := holders[inodes[i]]; linked {
				p.numbered[earlier].Size = 0
			}
			holders[inodes[i]] = i
			p.files = append(p.files, relative(e.Name))
		}
		p.numbered[i] = e
	}
	return nil
}

// find returns the store from a tag's values on, and their number.
func (h rpmHeader) find(tag uint32) (values []byte, count int) {
	const mostValues = 1 << 20
	for entry := h.index; len(entry) >= 16; entry = entry[16:] {
		offset := binary.BigEndian.Uint32(entry[8:])
		if binary.BigEndian.Uint32(entry) == tag && uint64(offset) < uint64(len(h.store)) {
			return h.store[offset:], int(min(binary.BigEndian.Uint32(entry[12:]), mostValues))
		}
	}
	return nil, 0
}

func (h rpmHeader) strings(tag uint32) (values []string) {
	data, count := h.find(tag)
	for value := range strings.SplitSeq(object.View(data), "\x00") {
		if len(values) == count {
			break
		}
		values = append(values, strings.Clone(value))
	}
	return values
}

func (h rpmHeader) numbers(tag uint32, width int) []uint64 {
	data, count := h.find(tag)
	values := make([]uint64, min(count, len(data)/width))
	for i := range values {
		for _, b := range data[i*width:][:width] {
			values[i] = values[i]<<8 | uint64(b)
		}
	}
	return values
}
