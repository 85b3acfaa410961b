package kmod

import (
	"bytes"
	"io"
	"os"
	"unicode/utf8"

	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod/internal/unpack"
)

// A source is one of a kernel's files: on disk, or taken from a package.
type source struct {
	name string
	data []byte // nil on disk
}

// source returns the first of some paths in the root that is a file, or nil.
func (r *Root) source(candidates ...string) *source {
	for _, candidate := range candidates {
		host, _ := r.Resolve(candidate)
		if info, err := os.Stat(host); err == nil && info.Mode().IsRegular() {
			return &source{name: host}
		}
	}
	return nil
}

// text returns the file's contents, unpacked. A nil source is empty.
func (s *source) text() (_ string, err error) {
	if s == nil {
		return "", nil
	}
	data := s.data
	if data == nil {
		data, err = readFile(s.name)
	}
	if err == nil {
		data, err = unpack.Bytes(s.name, data, new(bytes.Buffer))
	}
	return object.View(data), err
}

// sources are the files that describe a kernel. Each may be nil.
type sources struct {
	image, symvers, config, systemMap *source
	utsRelease, utsVersion            *source // generated headers
}

type fileFormat int

const (
	listFormat fileFormat = iota
	imageFormat
	packageFormat
)

// format tells what a file that is to stand for a kernel holds.
func (s *source) format() (fileFormat, error) {
	var file object.Partial
	if err := file.Open(s.name); err != nil {
		return 0, err
	}
	defer file.Close()
	head := file.Data[:min(len(file.Data), 64)]
	if unpack.CompressionOf(head) != Uncompressed {
		file.LoadAll()
		head = make([]byte, 64)
		err := unpack.Stream(file.Data, func(r io.Reader) error {
			n, _ := io.ReadFull(r, head) // damage shows when the whole is read
			head = head[:n]
			return nil
		})
		if err != nil {
			return 0, text.ErrorIn(s.name, "%w", err)
		}
	}
	switch {
	case object.IsArchive(head), bytes.HasPrefix(head, []byte("\xed\xab\xee\xdb")):
		return packageFormat, nil
	case bytes.IndexByte(head, 0) >= 0, !utf8.Valid(head):
		return imageFormat, nil
	}
	return listFormat, nil
}
