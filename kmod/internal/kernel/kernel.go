// Package kernel gathers the files of one build of Linux, and takes each fact from the cheapest
// that has it.
package kernel

import (
	"cmp"
	"errors"
	"os"
	"sync"

	"tenon/internal/object"
	"tenon/internal/symlist"
	"tenon/internal/text"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/rootfs"
	"tenon/kmod/internal/types"
	"tenon/kmod/internal/vmlinux"
)

// ErrUnavailable is matched by the errors that say that none of a kernel's files
// holds what was asked for.
var ErrUnavailable = errors.New("not available")

// Kernel reads each of its files at most once, when first needed.
type Kernel struct {
	Name, Release string
	// Home is the system that it was opened from.
	Home rootfs.Root
	// System is set if it was opened as a release of that system.
	System rootfs.Root
	// Bootable is set if that has more of it than its headers.
	Bootable bool

	Facts     func() (*vmlinux.Facts, error)
	Table     func() (*ko.Table, error)
	Config    func() (vmlinux.Config, error)
	Profile   func() (vmlinux.Profile, error)
	Symbols   func() (*symlist.Map, error)
	StableABI func() (StableABI, error)
	Lineage   func() Lineage
	BuiltIn   func() BuiltIn
	RawTypes  func() (*types.Table, error)
	Types     func() (*types.Set, error)

	sources
	Tree     *Tree // nil without a folder of modules
	abiDirs  []abiPlace
	unpacked func() (*vmlinux.Image, error)

	packages                     packages
	packagedSample               *ko.Module
	packagedBTF, packagedDepends func() map[string][]byte // by module

	moduleTypes sync.Map
	typeOwners  func() string
}

// sources are the files that describe a kernel. Each may be nil.
type sources struct {
	image, symvers, config, systemMap *rootfs.File
	utsRelease, utsVersion            *rootfs.File // generated headers
	builtIn, builtInPaths             *rootfs.File
}

// Handle is for a public type to embed, so that Of reaches the kernel with nothing exported.
type Handle struct{ k *Kernel }

func (h Handle) kernel() *Kernel { return h.k }

// Handle returns a handle to the kernel.
func (k *Kernel) Handle() Handle { return Handle{k} }

// Of returns the kernel behind a kmod.Kernel.
func Of(public interface{ kernel() *Kernel }) *Kernel { return public.kernel() }

func newKernel(release string) *Kernel {
	k := &Kernel{Name: release, Release: release}
	k.unpacked = sync.OnceValues(k.openImage)
	k.packagedBTF = sync.OnceValue(func() map[string][]byte { return k.packages.byModule(typesEntry) })
	k.packagedDepends = sync.OnceValue(func() map[string][]byte { return k.packages.byModule(dependsEntry) })
	k.Facts = sync.OnceValues(k.readFacts)
	k.Table = sync.OnceValues(k.readTable)
	k.Config = sync.OnceValues(k.readConfig)
	k.Profile = sync.OnceValues(k.readProfile)
	k.Symbols = sync.OnceValues(k.readSymbols)
	k.StableABI = sync.OnceValues(k.readStableABI)
	k.Lineage = sync.OnceValue(k.readLineage)
	k.BuiltIn = sync.OnceValue(k.readBuiltIn)
	k.RawTypes = sync.OnceValues(k.readRawTypes)
	k.typeOwners = sync.OnceValue(k.readTypeOwners)
	k.Types = sync.OnceValues(k.readTypes)
	return k
}

// FromText returns a kernel that is known by its Module.symvers and its config.
func FromText(release, symvers, config string) *Kernel {
	k := newKernel(release)
	k.symvers = &rootfs.File{Name: "Module.symvers", Data: []byte(symvers)}
	k.config = &rootfs.File{Name: ".config", Data: []byte(config)}
	return k
}

// Lacks returns the error for something that none of the kernel's files holds.
func (k *Kernel) Lacks(what string) error {
	return text.ErrorIn(k.Name, "%s is %w", what, ErrUnavailable)
}

// Label names the kernel in a message.
func (k *Kernel) Label() string { return cmp.Or(text.Printable(k.Release), "this kernel") }

// Image fails if the kernel has none.
func (k *Kernel) Image() (*vmlinux.Image, error) { return k.unpacked() }

func (k *Kernel) openImage() (*vmlinux.Image, error) {
	if k.image == nil {
		return nil, k.Lacks("the image")
	}
	if k.image.Load == nil {
		return &vmlinux.Image{File: k.image}, nil
	}
	data, err := k.image.Load()
	return &vmlinux.Image{File: &rootfs.File{Name: k.image.Name, Data: data}}, err
}

// Withheld returns an error that names the image, if this user may not read it.
func (k *Kernel) Withheld() error {
	if k.image == nil || k.image.Load != nil {
		return nil
	}
	file, err := os.Open(k.image.Name)
	if err == nil {
		file.Close()
	} else if errors.Is(err, os.ErrPermission) {
		return text.ErrorIn(k.image.Name, "%w; run as root, or name the kernel's packages", os.ErrPermission)
	}
	return nil
}

// Derive is as for an image.
func (k *Kernel) Derive(name string, derive func(*object.File) ([]byte, error)) ([]byte, error) {
	image, err := k.Image()
	if err != nil {
		return nil, err
	}
	return image.Derive(name, derive)
}

func (k *Kernel) readFacts() (*vmlinux.Facts, error) {
	image, err := k.Image()
	if err != nil {
		return nil, err
	}
	return image.Facts()
}

func (k *Kernel) readConfig() (vmlinux.Config, error) {
	content, err := k.config.Text()
	name := k.Name
	if k.config != nil {
		name = k.config.Name
	} else if facts, err := k.Facts(); err == nil {
		content = facts.Config
	}
	if err != nil || content == "" {
		return nil, err
	}
	return vmlinux.ParseConfig(name, content)
}

// Build returns the strings in the kernel's init_uts_ns. Without an image they come
// from the headers.
func (k *Kernel) Build() (ko.Build, error) {
	facts, err := k.Facts()
	if err == nil {
		return facts.Build, nil
	}
	header, _ := k.utsVersion.Text()
	if version := definedString(header, "UTS_VERSION"); version != "" && k.Release != "" {
		return ko.Build{Release: k.Release, Version: version}, nil
	}
	return ko.Build{}, err
}

// readProfile prefers one of the kernel's own modules, which costs far less than
// the image.
func (k *Kernel) readProfile() (vmlinux.Profile, error) {
	sample := k.packagedSample
	if k.Tree != nil {
		sample = k.Tree.sample(k.Release)
	}
	if sample != nil {
		machine := vmlinux.MachineOf(&sample.Header)
		return vmlinux.Profile{Vermagic: sample.Vermagic, Machine: machine, StructSize: sample.StructSize}, nil
	}
	if facts, err := k.Facts(); err == nil {
		return facts.Profile, nil
	}
	c, err := k.Config()
	return c.Profile(k.Release), err
}
