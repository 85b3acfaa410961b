package object

import (
	"bytes"
	"iter"
	"strconv"
	"strings"

	"tenon/internal/text"
)

const (
	archiveMagic     = "!<arch>\n"
	thinMagic        = "!<thin>\n"
	memberHeaderSize = 60
)

// Archive is a GNU, BSD or thin ar archive.
type Archive struct {
	Name string
	// Open reads a file that a thin archive names, relative to the archive.
	Open func(path string) ([]byte, error)

	data      []byte
	thin      bool
	index     []byte
	indexWord Format
	longNames []byte
	first     uint64 // offset of the first ordinary member
}

// Member is a file in an archive.
type Member struct {
	Name   string
	Data   []byte
	Offset uint64 // of its header, which is how the index refers to it
}

// IsArchive reports whether data starts like an ar archive.
func IsArchive(data []byte) bool {
	return bytes.HasPrefix(data, []byte(archiveMagic)) || bytes.HasPrefix(data, []byte(thinMagic))
}

// ParseArchive reads an archive's index and table of names.
func ParseArchive(name string, data []byte) (*Archive, error) {
	if !IsArchive(data) {
		return nil, text.ErrorIn(name, "not an ar archive")
	}
	a := &Archive{Name: name, data: data, thin: data[2] == 't', first: uint64(len(archiveMagic))}
	for a.first < uint64(len(data)) {
		h, err := a.header(a.first)
		if err != nil {
			return nil, err
		}
		switch {
		case h.name == "/" || h.name == "/SYM64/":
			if a.index == nil {
				a.index, a.indexWord = h.body, Format{Is64: h.name != "/", BigEndian: true}
			}
		case h.name == "//":
			a.longNames = h.body
		case strings.HasPrefix(h.name, "__.SYMDEF"):
			// A BSD index does not state its byte order; the members' own tables serve instead.
		default:
			return a, nil
		}
		a.first = h.next
	}
	return a, nil
}

type memberHeader struct {
	name string
	body []byte
	next uint64
}

func (a *Archive) header(offset uint64) (memberHeader, error) {
	raw, ok := span(a.data, offset, memberHeaderSize)
	if !ok {
		return memberHeader{}, a.truncated(offset)
	}
	size, err := strconv.ParseUint(View(bytes.TrimSpace(raw[48:58])), 10, 64)
	if err != nil || string(raw[58:]) != "`\n" {
		return memberHeader{}, text.ErrorIn(a.Name, "damaged archive: no member header at offset %d", offset)
	}
	h := memberHeader{name: View(bytes.TrimRight(raw[:16], " ")), next: offset + memberHeaderSize}
	if a.thin && h.name != "/" && h.name != "//" && h.name != "/SYM64/" {
		return h, nil
	}
	if h.body, ok = span(a.data, h.next, size); !ok {
		return memberHeader{}, a.truncated(offset)
	}
	h.next += size + size&1
	if digits, isBSD := strings.CutPrefix(h.name, "#1/"); isBSD {
		length, err := strconv.ParseUint(digits, 10, 32)
		if err != nil || length > size {
			return memberHeader{}, a.badName(offset)
		}
		h.name, h.body = Strings(h.body[:length]).At(0), h.body[length:]
	}
	return h, nil
}

// MemberAt returns the member whose header is at offset.
func (a *Archive) MemberAt(offset uint64) (Member, error) {
	m, _, err := a.member(offset)
	return m, err
}

func (a *Archive) member(offset uint64) (m Member, next uint64, err error) {
	h, err := a.header(offset)
	if err != nil {
		return m, 0, err
	}
	m = Member{Name: h.name, Data: h.body, Offset: offset}
	var nestedAt string
	if reference, isLong := strings.CutPrefix(h.name, "/"); isLong {
		// GNU ar pads this field with spaces, and may end it with a slash.
		reference, nestedAt, _ = strings.Cut(strings.TrimRight(reference, " /"), ":")
		start, err := strconv.ParseUint(reference, 10, 32)
		if err != nil || start >= uint64(len(a.longNames)) {
			return m, 0, a.badName(offset)
		}
		m.Name, _, _ = strings.Cut(View(a.longNames[start:]), "\n")
	}
	m.Name = strings.TrimSuffix(m.Name, "/")
	if a.thin {
		err = a.readThin(&m, nestedAt)
	}
	return m, h.next, err
}

// readThin fetches a member that is a file of its own, or that lies at offset
// nestedAt of an ordinary archive.
func (a *Archive) readThin(m *Member, nestedAt string) (err error) {
	if a.Open == nil {
		return text.ErrorIn(a.Name, "a thin archive only names its members, so it must be read from the folder that holds them")
	}
	if m.Data, err = a.Open(strings.Clone(m.Name)); err != nil {
		return text.ErrorIn(a.Name, "thin archive: %w", err)
	}
	if nestedAt == "" {
		return nil
	}
	offset, err := strconv.ParseUint(nestedAt, 10, 64)
	if err != nil {
		return a.badName(m.Offset)
	}
	nested, err := ParseArchive(m.Name, m.Data)
	if err != nil {
		return err
	}
	inner, err := nested.MemberAt(offset)
	m.Name, m.Data = inner.Name, inner.Data
	return err
}

// Members yields the members in order, and stops at the first error.
func (a *Archive) Members() iter.Seq2[Member, error] {
	return func(yield func(Member, error) bool) {
		for offset := a.first; offset < uint64(len(a.data)); {
			m, next, err := a.member(offset)
			if !yield(m, err) || err != nil {
				return
			}
			offset = next
		}
	}
}

// EachObject calls visit with each member that is meant for a linker, until there is an error.
func (a *Archive) EachObject(visit func(Member) error) error {
	for m, err := range a.Members() {
		if err == nil && !m.isAttachment() {
			err = visit(m)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Path names a member in messages, as "libz.a(crc32.o)".
func (a *Archive) Path(m Member) string { return a.Name + "(" + m.Name + ")" }

func (a *Archive) truncated(offset uint64) error {
	return text.ErrorIn(a.Name, "truncated archive: the member at offset %d does not fit in the file's %d bytes", offset, len(a.data))
}

func (a *Archive) badName(offset uint64) error {
	return text.ErrorIn(a.Name, "damaged archive: the member at offset %d has a bad name", offset)
}

// isAttachment reports whether the member is metadata that tools add to a
// library, rather than something meant for a linker.
func (m Member) isAttachment() bool {
	return !IsELF(m.Data) && (m.Name == "__.LIBDEP" || m.Name == "lib.rmeta")
}
