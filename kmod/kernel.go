package kmod

import (
	"tenon/internal/symlist"
	"tenon/kmod/internal/kernel"
)

// ErrUnavailable is matched by the errors that say that none of a kernel's files
// holds what was asked for.
var ErrUnavailable = kernel.ErrUnavailable

// Kernel is one build of Linux. It reads each of its files at most once, when first
// needed: open it again to see later changes.
type Kernel struct {
	// Name is the release or path that it was opened by.
	Name string
	// Release is as uname -r prints it. A bare Module.symvers has none.
	Release string

	handle
}

type handle = kernel.Handle

// newKernel returns nil for nil.
func newKernel(k *kernel.Kernel) *Kernel {
	if k == nil {
		return nil
	}
	return &Kernel{Name: k.Name, Release: k.Release, handle: k.Handle()}
}

// NewKernel returns a kernel that is known by the text of its Module.symvers and of
// its config, which may be empty.
func NewKernel(release, symvers, config string) *Kernel {
	return newKernel(kernel.FromText(release, symvers, config))
}

// Export looks a symbol up among the exports of the kernel and its installed
// modules. It returns nil if there is none.
func (k *Kernel) Export(name string) (*Export, error) {
	found, err := kernel.Of(k).Find(kernel.Query{Symbol: name})
	return found.Export, err
}

// Exports returns the exports of the kernel and the modules that came with it,
// sorted by name. Without a Module.symvers that means reading every module.
// withModules is false if only those of Vmlinux are known, as for a bare image.
func (k *Kernel) Exports() (exports []Export, withModules bool, err error) {
	return kernel.Of(k).Exports()
}

// Build returns the strings in the kernel's init_uts_ns. Without an image they come
// from the headers.
func (k *Kernel) Build() (Build, error) { return kernel.Of(k).Build() }

// Config returns the value of an option such as "CONFIG_MODVERSIONS", without
// quotes. It is "" if the option is not set.
func (k *Kernel) Config(option string) (string, error) {
	c, err := kernel.Of(k).Config()
	if err == nil && c == nil {
		err = kernel.Of(k).Lacks("the config")
	}
	return c[option], err
}

type (
	// SymbolMap lists a kernel's Symbols, exported or not, and its Sections. A name may occur
	// many times, and Lookup returns them all.
	SymbolMap = symlist.Map
	// Symbol has a Name, an Address from before KASLR, and nm's letter for its Type.
	Symbol = symlist.Symbol
	// Section is a part of a kernel's memory, with a Name, an Address and a Size.
	Section = symlist.Section
)

// Symbols returns the kernel's symbol map: from System.map if that is real, or else
// from the image. It must not be changed.
func (k *Kernel) Symbols() (*SymbolMap, error) { return kernel.Of(k).Symbols() }

// StableABI returns the list that came with the kernel, or nil if there is none.
func (k *Kernel) StableABI() (*StableABI, error) { return newStableABI(kernel.Of(k).StableABI()) }

// BTF returns the kernel's .BTF section, which describes its types.
func (k *Kernel) BTF() ([]byte, error) { return kernel.Of(k).BTF() }

// ELF returns the kernel's ELF file, unpacked, which can take a second. The result must not
// be changed.
func (k *Kernel) ELF() ([]byte, error) {
	image, err := kernel.Of(k).Image()
	if err != nil {
		return nil, err
	}
	file, err := image.ELF()
	if err != nil {
		return nil, err
	}
	return file.Data, nil
}
