package unpack

import (
	"bufio"
	"bytes"
	"crypto/md5"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"tenon/internal/object"
	"tenon/internal/text"
)

func openDeb(name string, data []byte) (*Package, error) {
	archive, err := object.ParseArchive(name, data)
	if err != nil {
		return nil, err
	}
	p := &Package{sums: map[string]string{}}
	for member, err := range archive.Members() {
		if err == nil && strings.HasPrefix(member.Name, "control.tar") {
			err = WalkTar(member.Data, p.readControl)
		}
		if err != nil {
			return nil, err
		}
		if strings.HasPrefix(member.Name, "data.tar") {
			p.payload = member.Data
			return p, nil
		}
	}
	return nil, errors.New("not a Debian package: it has no data.tar")
}

func (p *Package) readControl(name string, content io.Reader) error {
	if name != "control" && name != "md5sums" {
		return nil
	}
	var buffer bytes.Buffer
	err := ReadLimited(content, &buffer)
	for _, line := range text.Lines(buffer.String()) {
		first, rest, _ := strings.Cut(line, " ")
		switch rest = strings.TrimSpace(rest); {
		case name == "md5sums":
			file := relative(strings.TrimPrefix(rest, "*"))
			p.files = append(p.files, file)
			p.sums[file] = first
		case first == "Version:":
			p.Version = rest
		case first == "Architecture:":
			p.Architecture = rest
		}
	}
	return err
}

// Glean tries for one file without unpacking the whole package. It returns those of the wanted
// files that it came by, which need not have that one among them.
//
// dpkg-deb packs a large package in xz blocks that unpack on their own, and the files that describe
// a kernel lie at the two ends. Each file is checked against its MD5, which makes up both for the
// checksums that are not reached and for guessing where a tar header starts.
func (p *Package) Glean(name string, wanted func(name string) bool) map[string][]byte {
	files, blocks := map[string][]byte{}, xzBlocks(p.payload)
	if p.sums[name] == "" || len(blocks) < 2 {
		return files
	}
	starts := blocks[:1]
	if slices.Index(p.files, name) > len(p.files)/2 {
		starts = []xzBlock{blocks[len(blocks)-1], blocks[len(blocks)-2]}
	}
	for _, start := range starts {
		visit := func(found string, content io.Reader) error {
			var buffer bytes.Buffer
			if wanted(found) && ReadLimited(content, &buffer) == nil &&
				fmt.Sprintf("%x", md5.Sum(buffer.Bytes())) == p.sums[found] {
				files[found] = buffer.Bytes()
			}
			if found == name && start == blocks[0] {
				return fs.SkipAll
			}
			return nil
		}
		packed := io.MultiReader(bytes.NewReader(p.payload[:xzHeaderSize]), bytes.NewReader(p.payload[start.packed:]))
		_ = streamXZ(packed, func(r io.Reader) error {
			return walkTar(fromTarHeader(io.LimitReader(r, maxPackageSize), start.unpacked), visit)
		})
		if files[name] != nil {
			break
		}
	}
	return files
}

// fromTarHeader skips to what looks like the next header, in a tar file that is read from an offset.
func fromTarHeader(r io.Reader, offset uint64) io.Reader {
	const recordSize, magicAt = 512, 257
	buffered := bufio.NewReader(r)
	for skip := int(-offset % recordSize); ; skip = recordSize {
		_, _ = buffered.Discard(skip)
		record, err := buffered.Peek(recordSize)
		if err != nil || bytes.HasPrefix(record[magicAt:], []byte("ustar")) {
			return buffered
		}
	}
}

const xzFooterSize = 12

// An xzBlock has the offsets at which it starts.
type xzBlock struct{ packed, unpacked uint64 }

// xzBlocks reads the index at the end of an xz stream. It returns nil for anything else.
func xzBlocks(data []byte) (blocks []xzBlock) {
	footer := len(data) - xzFooterSize
	if CompressionOf(data) != XZ || footer < xzHeaderSize {
		return nil
	}
	indexSize := 4 * (uint64(binary.LittleEndian.Uint32(data[footer+4:])) + 1)
	if indexSize > uint64(footer) {
		return nil
	}
	end := uint64(footer) - indexSize
	index := bytes.NewReader(data[end+1 : footer])
	count, _ := binary.ReadUvarint(index)
	next := xzBlock{packed: xzHeaderSize}
	for range count {
		packed, _ := binary.ReadUvarint(index)
		unpacked, err := binary.ReadUvarint(index)
		if err != nil || next.packed >= end || packed > end {
			return nil
		}
		blocks = append(blocks, next)
		next = xzBlock{next.packed + object.AlignUp(packed, 4), next.unpacked + unpacked}
	}
	return blocks
}
