package kmod

import (
	"bytes"
	"path/filepath"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/object"
	"tenon/kmod/internal/unpack"
)

// Module is a kernel module. Nothing in it may be changed.
type Module struct {
	// Path is the file's name, as it was given.
	Path string `json:"file"`
	// Name is what the kernel calls the module.
	Name        string      `json:"name"`
	Compression Compression `json:"compression,omitempty"`
	// These come from .modinfo. Namespaces are those that the module imports.
	Vermagic   string   `json:"vermagic"`
	License    string   `json:"license"`
	Depends    []string `json:"depends,omitempty"`
	Namespaces []string `json:"namespaces,omitempty"`
	// Imports are the undefined symbols, in the order of the symbol table.
	Imports []Import `json:"needs"`
	Exports []Export `json:"offers"`
	// Bound is the only build that a relinked module starts on, or zero.
	Bound Build `json:"bound,omitzero"`

	header       object.Header
	structSize   uint64 // of its struct module
	marks        marks
	versions     versioning
	classic      *classicView // set if extended version records hide the classic ones
	exportsBare  bool         // it has exports without CRCs
	xzCheck      byte
	writableCode string   // a section that is writable and executable
	badSymbols   []string // those that are neither defined nor undefined
	lastBadAfter int      // the number of imports before the last of those
	damage       error    // why no kernel takes it for a module
	contents     *contents
}

// Compression is how a file is packed, named by its usual suffix.
type Compression = unpack.Compression

// The kinds of compression.
const (
	Uncompressed = unpack.Uncompressed
	Gzip         = unpack.Gzip
	XZ           = unpack.XZ
	Zstd         = unpack.Zstd
)

// MaxUnpackedSize is the most that a compressed module, image or list may unpack to.
const MaxUnpackedSize = unpack.MaxSize

// marks are the entries of .modinfo that matter by being there.
type marks struct{ vermagic, inTree, staging, test, livepatch, retpoline bool }

// OpenModule reads a .ko file, which may be compressed.
func OpenModule(path string) (*Module, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	return ParseModule(path, data)
}

// ParseModule is OpenModule for a file in memory, which must not change afterwards.
func ParseModule(path string, file []byte) (*Module, error) {
	r := new(reader)
	m, err := r.parse(path, file)
	if err != nil {
		return nil, err
	}
	if m.damage != nil {
		return nil, m.damage
	}
	m.contents = &r.contents
	return m, nil
}

// Bytes returns the unpacked file, with its signature if it has one.
func (m *Module) Bytes() []byte { return m.contents.whole }

// ELF returns the unpacked file without its signature.
func (m *Module) ELF() []byte { return m.contents.Data }

// Signed reports whether a signature is appended, valid or not.
func (m *Module) Signed() bool { return bytes.HasSuffix(m.Bytes(), []byte(signatureMarker)) }

// Machine names the processor that the module is for.
func (m *Module) Machine() string { return arch.Describe(&m.header) }

// Release returns the release of the kernel that the module was built for.
func (m *Module) Release() string {
	release, _ := splitVermagic(m.Vermagic)
	return release
}

func splitVermagic(vermagic string) (release, flags string) {
	release, flags, _ = strings.Cut(vermagic, " ")
	return release, flags
}

// GPLCompatible reports whether the module's licence admits it to GPL-only exports.
func (m *Module) GPLCompatible() bool {
	switch m.License {
	case "GPL", "GPL v2", "GPL and additional rights", "Dual BSD/GPL", "Dual MIT/GPL", "Dual MPL/GPL":
		return true
	}
	return false
}

// Info returns every value that .modinfo has for a key.
func (m *Module) Info(key string) []string {
	var values []string
	for k, value := range m.contents.info() {
		if k == key {
			values = append(values, value)
		}
	}
	return values
}

// ModuleName returns the name that depmod gives to the module in a file, and
// whether the file is named like a module at all.
func ModuleName(path string) (name string, ok bool) {
	name = filepath.Base(path)
	for _, suffix := range [...]string{".ko", ".ko.xz", ".ko.zst", ".ko.gz"} {
		if strings.HasSuffix(name, suffix) {
			return underscored(fileStem(name)), true
		}
	}
	return underscored(name), false
}

// fileStem ends a file's name at its first dot, as depmod does.
func fileStem(path string) string {
	stem, _, _ := strings.Cut(filepath.Base(path), ".")
	return stem
}

func underscored(name string) string { return strings.ReplaceAll(name, "-", "_") }
