package unpack

import (
	"errors"
	"io"

	"tenon/internal/object"
	"tenon/internal/text"
)

// CpioMagic starts each entry of a cpio archive in the "newc" format.
const CpioMagic = "07070"

// RPM 6, and RPM 4 for very large files, has only this and a file's number in the header of an entry.
const numberedMagic, numberedSize = "07070X", 16

// A CpioEntry is a file of any type.
type CpioEntry struct {
	Name string
	// Entries of one Inode are hard links if Links is above 1. One of them has the content.
	Inode, Links, Size uint64
	mode               uint64
}

// IsRegular reports whether the entry is an ordinary file.
func (e CpioEntry) IsRegular() bool { return e.mode&^0o7777 == 0o100000 }

// IsSymlink reports whether the entry's content is the target of a link.
func (e CpioEntry) IsSymlink() bool { return e.mode&^0o7777 == 0o120000 }

// WalkCpio visits each entry of one archive, and stops after its trailer.
func WalkCpio(r io.Reader, visit func(e CpioEntry, content io.Reader) error) error {
	return walkCpio(r, nil, visit)
}

// walkCpio takes the entries that an RPM's header describes, for a payload that only numbers them.
func walkCpio(r io.Reader, numbered []CpioEntry, visit func(e CpioEntry, content io.Reader) error) error {
	for {
		e, err := readCpioHeader(r, numbered)
		if err == nil && e.Name == "TRAILER!!!" {
			return nil
		}
		content := &io.LimitedReader{R: r, N: int64(e.Size)}
		if err == nil {
			err = visit(e, content)
		}
		if err == nil {
			_, err = io.CopyN(io.Discard, r, content.N+int64(-e.Size&3))
		}
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		if err != nil {
			return err
		}
	}
}

// A header is a magic number and thirteen fields of eight hexadecimal digits. The name
// and the content each end on a multiple of four.
func readCpioHeader(r io.Reader, numbered []CpioEntry) (CpioEntry, error) {
	const headerSize, maxNameSize = 110, 4096
	const inodeField, modeField, linksField, sizeField, nameField = 0, 1, 4, 6, 11
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:numberedSize]); err != nil {
		return CpioEntry{}, err
	}
	if string(header[:len(numberedMagic)]) == numberedMagic {
		index, ok := text.Hex(string(header[len(numberedMagic):][:8]))
		if !ok || index >= uint64(len(numbered)) {
			return CpioEntry{}, errors.New("its payload has a file that its header does not list")
		}
		return numbered[index], nil
	}
	if _, err := io.ReadFull(r, header[numberedSize:]); err != nil {
		return CpioEntry{}, err
	}
	ok := string(header[:len(CpioMagic)]) == CpioMagic
	field := func(i int) uint64 {
		n, valid := text.Hex(string(header[6+8*i:][:8]))
		ok = ok && valid
		return n
	}
	e := CpioEntry{Inode: field(inodeField), Links: field(linksField), Size: field(sizeField), mode: field(modeField)}
	nameSize := field(nameField)
	if !ok || nameSize > maxNameSize {
		return CpioEntry{}, errors.New("its payload is no cpio archive, plain or in gzip, xz or zstd")
	}
	padded := make([]byte, object.AlignUp(headerSize+nameSize, 4)-headerSize)
	_, err := io.ReadFull(r, padded)
	e.Name = object.Strings(padded).At(0)
	return e, err
}
