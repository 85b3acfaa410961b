package kmod

import (
	"bytes"

	"tenon/internal/arch"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/modsig"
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

	moduleHandle
}

type moduleHandle = ko.Handle

type (
	// Import is a symbol that a module needs: its Name, whether it is Weak, and the CRC that
	// the module wants if HasCRC is set.
	Import = ko.Import
	// Export is a symbol that is offered to modules: its Name, Owner, Namespace and CRC, and
	// whether it is GPLOnly.
	Export = ko.Export
	// CRC is a symbol's version: a checksum of its type.
	CRC = ko.CRC
	// Build tells one build of a kernel from all others, by its Release and Version as uname
	// prints them.
	Build = ko.Build
)

// Vmlinux is the owner of the exports of the kernel proper.
const Vmlinux = ko.Vmlinux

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

// OpenModule reads a .ko file, which may be compressed.
func OpenModule(path string) (*Module, error) { return newModule(ko.Open(path)) }

// ParseModule is OpenModule for a file in memory, which must not change afterwards.
func ParseModule(path string, file []byte) (*Module, error) { return newModule(ko.Parse(path, file)) }

func newModule(f *ko.Module, err error) (*Module, error) {
	if err != nil {
		return nil, err
	}
	return &Module{
		Path: f.Path, Name: f.Name, Compression: f.Compression, Vermagic: f.Vermagic, License: f.License,
		Depends: f.Depends, Namespaces: f.Namespaces, Imports: f.Imports, Exports: f.Exports, Bound: f.Bound,
		moduleHandle: f.Handle(),
	}, nil
}

func filesOf(modules []*Module) []*ko.Module {
	files := make([]*ko.Module, len(modules))
	for i, m := range modules {
		files[i] = ko.Of(m)
	}
	return files
}

// Bytes returns the unpacked file, with its signature if it has one.
func (m *Module) Bytes() []byte { return ko.Of(m).Contents.Whole }

// ELF returns the unpacked file without its signature.
func (m *Module) ELF() []byte { return ko.Of(m).Contents.Data }

// Signed reports whether a signature is appended, valid or not.
func (m *Module) Signed() bool { return bytes.HasSuffix(m.Bytes(), []byte(modsig.Marker)) }

// Signer names the key that the module claims to be signed with, or returns "".
func (m *Module) Signer() string {
	_, data, _ := modsig.Parse(m.Bytes())
	if data == nil {
		return ""
	}
	return data.Signer()
}

// Machine names the processor that the module is for.
func (m *Module) Machine() string { return arch.Describe(&ko.Of(m).Header) }

// Release returns the release of the kernel that the module was built for.
func (m *Module) Release() string { return ko.Of(m).Release() }

// GPLCompatible reports whether the module's licence admits it to GPL-only exports.
func (m *Module) GPLCompatible() bool { return ko.Of(m).GPLCompatible() }

// Layout returns the module's version record for module_layout, which every module
// with versions has although it is no import.
func (m *Module) Layout() Import { return ko.Of(m).Versions.Layout }

// Info returns every value that .modinfo has for a key.
func (m *Module) Info(key string) (values []string) {
	for k, value := range ko.Of(m).Contents.Info() {
		if k == key {
			values = append(values, value)
		}
	}
	return values
}

// ModuleName returns the name that depmod gives to the module in a file, and
// whether the file is named like a module at all.
func ModuleName(path string) (name string, ok bool) { return ko.Name(path) }
