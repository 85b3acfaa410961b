package kmod

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"sync"

	"tenon/internal/text"
)

// ErrUnavailable is matched by the errors that say that none of a kernel's files
// holds what was asked for.
var ErrUnavailable = errors.New("not available")

// Kernel is one build of Linux. It reads each of its files at most once, when first
// needed: open it again to see later changes.
type Kernel struct {
	// Name is the release or path that it was opened by.
	Name string
	// Release is as uname -r prints it. A bare Module.symvers has none.
	Release string

	sources
	system   *Root // set if it was opened as a release of that system
	bootable bool
	tree     *moduleTree // nil without a folder of modules
	packaged []*Module   // the modules in its package
	abiDirs  []abiPlace
	unpacked unpackedImage

	facts     func() (*imageFacts, error)
	table     func() (*exportTable, error)
	options   func() (config, error)
	profile   func() (profile, error)
	symbols   func() (*SymbolMap, error)
	stable    func() (*StableABI, error)
	baseTypes func() (*btf, error)
}

func newKernel(release string) *Kernel {
	k := &Kernel{Name: release, Release: release}
	k.facts = sync.OnceValues(k.readFacts)
	k.table = sync.OnceValues(k.readTable)
	k.options = sync.OnceValues(k.readConfig)
	k.profile = sync.OnceValues(k.readProfile)
	k.symbols = sync.OnceValues(k.readSymbols)
	k.stable = sync.OnceValues(k.readStableABI)
	k.baseTypes = sync.OnceValues(k.readBTF)
	return k
}

// NewKernel returns a kernel that is known by the text of its Module.symvers and of
// its config, which may be empty.
func NewKernel(release, symvers, config string) *Kernel {
	k := newKernel(release)
	k.symvers, k.config = &source{"Module.symvers", []byte(symvers)}, &source{".config", []byte(config)}
	return k
}

// Bootable reports whether an installed release has the files of a kernel's own package,
// and not just its headers.
func (k *Kernel) Bootable() bool { return k.bootable }

func (k *Kernel) lacks(what string) error {
	return text.ErrorIn(k.Name, "%s is %w", what, ErrUnavailable)
}

// label names the kernel in a message.
func (k *Kernel) label() string { return cmp.Or(text.Printable(k.Release), "this kernel") }

func (k *Kernel) readTable() (*exportTable, error) {
	if k.symvers != nil {
		content, err := k.symvers.text()
		if err != nil {
			return nil, err
		}
		rows, err := parseSymvers(k.symvers.name, content)
		if err != nil {
			return nil, err
		}
		if len(rows) > 0 {
			return newExportTable(rows, true), nil
		}
		if k.image == nil {
			return nil, text.ErrorIn(k.symvers.name, "lists no exports")
		}
	}
	facts, err := k.facts()
	if err != nil {
		return nil, err
	}
	rows, err := parseSymvers(k.image.name, facts.exports)
	for _, m := range k.packaged {
		rows = append(rows, m.Exports...)
	}
	return newExportTable(rows, len(k.packaged) > 0), err
}

// Export looks a symbol up among the exports of the kernel and its installed
// modules. It returns nil if there is none.
func (k *Kernel) Export(name string) (*Export, error) {
	table, err := k.table()
	if err != nil {
		return nil, err
	}
	found, err := k.lookup(table, query{symbol: name})
	return found.Export, err
}

// Exports returns the exports of the kernel and the modules that came with it,
// sorted by name. Without a Module.symvers that means reading every module.
// withModules is false if only those of Vmlinux are known, as for a bare image.
func (k *Kernel) Exports() (exports []Export, withModules bool, err error) {
	table, err := k.table()
	if err != nil {
		return nil, false, err
	}
	exports, withModules = slices.Clone(table.rows), k.knowsModules(table)
	if withModules && !table.withModules {
		own, err := k.tree.allExports()
		if err != nil {
			return nil, false, err
		}
		exports = append(exports, own.rows...)
	}
	slices.SortStableFunc(exports, func(a, b Export) int { return strings.Compare(a.Name, b.Name) })
	return exports, withModules, nil
}

func (k *Kernel) knowsModules(table *exportTable) bool {
	return table.withModules || k.tree != nil && k.tree.hasOwn
}

// Build tells one build of a kernel from all others.
type Build struct {
	// Release and Version are as uname -r and uname -v print them.
	Release string `json:"release"`
	Version string `json:"version"`
}

// Build returns the strings in the kernel's init_uts_ns. Without an image they come
// from the headers.
func (k *Kernel) Build() (Build, error) {
	facts, err := k.facts()
	if err == nil {
		return facts.Build, nil
	}
	header, _ := k.utsVersion.text()
	if version := definedString(header, "UTS_VERSION"); version != "" && k.Release != "" {
		return Build{k.Release, version}, nil
	}
	return Build{}, err
}
