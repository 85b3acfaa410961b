// Package ko reads one kernel module's file: its information, imports, exports and versions.
package ko

import (
	"errors"
	"path/filepath"
	"strings"

	"tenon/internal/object"
	"tenon/kmod/internal/unpack"
)

// Module is what a file says of itself. Package kmod describes the first group of fields.
type Module struct {
	Path, Name          string
	Compression         unpack.Compression
	Vermagic, License   string
	Depends, Namespaces []string
	Imports             []Import
	Exports             []Export
	Bound               Build

	Header object.Header
	// InfoUnloaded is set if .modinfo does not ask for memory, which hides it from older kernels.
	InfoUnloaded bool
	StructSize   uint64 // of its struct module
	Marks        Marks
	Versions     Versioning
	Classic      *ClassicView // set if extended version records hide the classic ones
	ExportsBare  bool         // it has exports without CRCs
	Packing      Packing
	WritableCode string    // a section that is writable and executable
	BadSymbols   []string  // those that are neither defined nor undefined
	LastBadAfter int       // the number of imports before the last of those
	Damage       error     // why no kernel takes it for a module
	Contents     *Contents // nil if it came from a Reader

	// HasUsage is set if the types that it relies on are recorded: in UsageSection, or else in Usage.
	HasUsage bool
	Usage    []byte
}

// Packing is what a decoder may stumble over in a compressed module.
type Packing struct {
	unpack.XZOptions
	ExtraFields bool // its gzip header has more than a name
	SignedAfter bool // a signature follows the stream
}

// ErrUnguarded is matched by Damage that no kernel looks for.
var ErrUnguarded = errors.New("damaged table of exports")

// UsageSection is named so that the kernel frees it once the module has started.
const UsageSection = ".init.tenon_types"

// Attach gives a module a record of types that was kept elsewhere, unless that is nil.
func (m *Module) Attach(usage []byte) {
	m.Usage = usage
	m.HasUsage = m.HasUsage || usage != nil
}

// Handle is for a public type to embed, so that Of reaches the module with nothing exported.
type Handle struct{ m *Module }

func (h Handle) module() *Module { return h.m }

// Handle returns a handle to the module.
func (m *Module) Handle() Handle { return Handle{m} }

// Of returns the module behind a kmod.Module.
func Of(public interface{ module() *Module }) *Module { return public.module() }

// Marks are the entries of .modinfo that matter by being there.
type Marks struct{ Vermagic, InTree, Staging, Test, Livepatch, Retpoline bool }

// Build tells one build of a kernel from all others.
type Build struct {
	// Release and Version are as uname -r and uname -v print them.
	Release string `json:"release"`
	Version string `json:"version"`
}

// A module that holds the addresses of one kernel build names it in .modinfo, under
// these keys. Its guard fails on any other build.
const (
	InfoBoundRelease = "tenon_bound_release"
	InfoBoundVersion = "tenon_bound_version"
)

// Open reads a .ko file, which may be compressed.
func Open(path string) (*Module, error) {
	data, err := object.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse is Open for a file in memory, which must not change afterwards.
func Parse(path string, file []byte) (*Module, error) {
	r := new(Reader)
	m, err := r.Parse(path, file)
	if err != nil {
		return nil, err
	}
	if m.Damage != nil {
		return nil, m.Damage
	}
	m.Contents = &r.contents
	return m, nil
}

// Release returns the release of the kernel that the module was built for.
func (m *Module) Release() string {
	release, _ := SplitVermagic(m.Vermagic)
	return release
}

// SplitVermagic parts the release from the words after it.
func SplitVermagic(vermagic string) (release, flags string) {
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

// Name returns the name that depmod gives to the module in a file, and
// whether the file is named like a module at all.
func Name(path string) (name string, ok bool) {
	name = filepath.Base(path)
	for _, suffix := range [...]string{".ko", ".ko.xz", ".ko.zst", ".ko.gz"} {
		if strings.HasSuffix(name, suffix) {
			return Underscored(FileStem(name)), true
		}
	}
	return Underscored(name), false
}

// FileStem ends a file's name at its first dot, as depmod does.
func FileStem(path string) string {
	stem, _, _ := strings.Cut(filepath.Base(path), ".")
	return stem
}

// Underscored spells a name as the kernel does.
func Underscored(name string) string { return strings.ReplaceAll(name, "-", "_") }
