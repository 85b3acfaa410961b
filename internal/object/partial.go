package object

import (
	"errors"
	"io/fs"
	"math"
	"os"

	"tenon/internal/ledger"
)

// Partial reads files one after another into the same memory, and of an ELF file
// only the parts that are asked for. Over thousands of files that is much quicker
// than mapping each. The zero value is ready for Open.
type Partial struct {
	// Data is as long as the file. What has not been loaded holds stale bytes.
	Data []byte

	file   *os.File
	path   string
	loaded uint64 // everything before this offset is there
	tail   uint64 // and everything from this one on
	err    error
}

// Up to this size, one read of the whole is quicker than several of the parts.
const smallPartial = 24 << 10

// Open opens a regular file and loads its first bytes.
func (p *Partial) Open(path string) error {
	ledger.Read(path)
	file, err := os.OpenFile(path, os.O_RDONLY|noWaiting, 0)
	if err != nil {
		return err
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		file.Close()
		return notRegular(path)
	}
	size := info.Size()
	if size > math.MaxInt32 {
		file.Close()
		return tooLarge(path, math.MaxInt32+1)
	}
	if int64(cap(p.Data)) < size {
		p.Data = make([]byte, size, max(size, min(2*int64(cap(p.Data)), 32<<20)))
	}
	*p = Partial{Data: p.Data[:size], file: file, path: path, tail: uint64(size)}
	head := uint64(64)
	if size <= smallPartial {
		head = smallPartial
	}
	p.load(0, head)
	p.loaded = head
	return nil
}

// LoadAll loads the rest of the file.
func (p *Partial) LoadAll() {
	p.load(0, uint64(len(p.Data)))
	p.loaded = uint64(len(p.Data))
}

// Parse is File.Parse. It loads the headers and the names of the sections.
func (p *Partial) Parse(f *File, name string) error {
	if len(p.Data) < 64 || !IsELF(p.Data) {
		p.LoadAll()
		return f.Parse(name, p.Data)
	}
	format := Format{Is64: p.Data[4] == 2, BigEndian: p.Data[5] == 2}
	word := format.WordSize()
	if format.Word(p.Data[24+word:]) != 0 { // segments
		p.LoadAll()
	}
	// The section table comes last, and the names most often just before it.
	const namesSize = 1024
	table := format.Word(p.Data[24+2*word:])
	tail := table - min(table, namesSize)
	p.load(tail, uint64(len(p.Data)))
	p.tail = min(p.tail, tail)
	err := f.Parse(name, p.Data)
	if err == nil && len(f.Sections) > 0 {
		p.Load(&f.Sections[f.SectionNames])
	}
	return err
}

// Load loads the contents of a section, which may be nil.
func (p *Partial) Load(s *Section) {
	if s != nil && s.hasBytes() {
		p.load(s.Offset, s.Offset+s.Size)
	}
}

func (p *Partial) load(from, to uint64) {
	from, to = max(from, p.loaded), min(to, p.tail)
	for from < to && p.err == nil {
		n, err := p.file.ReadAt(p.Data[from:to], int64(from))
		if n <= 0 {
			p.err = &fs.PathError{Op: "read", Path: p.path, Err: errors.Join(ErrChanged, err)}
		}
		from += uint64(n)
	}
}

// Close closes the file and reports whether everything asked for was loaded. Data
// stays valid until the next Open.
func (p *Partial) Close() error {
	p.file.Close()
	return p.err
}

func notRegular(path string) error {
	return &fs.PathError{Op: "open", Path: path, Err: errors.New("not a regular file")}
}

// ReadFile returns the contents of a regular file.
func ReadFile(path string) ([]byte, error) {
	var file Partial
	if err := file.Open(path); err != nil {
		return nil, err
	}
	file.LoadAll()
	return file.Data, file.Close()
}
