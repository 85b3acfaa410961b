package kmod

import (
	"cmp"
	"os"
	"path/filepath"

	"tenon/internal/parallel"
	"tenon/internal/text"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/internal/rootfs"
)

// Root is the file tree of a system. A path "in the root" is as that system sees
// it, such as /lib/modules; a host path is one that this process can open.
type Root struct {
	fs rootfs.Root
}

// OpenRoot returns the system under a folder; "/" and "" mean this one.
func OpenRoot(dir string) (*Root, error) {
	dir, err := filepath.Abs(cmp.Or(dir, "/"))
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, text.ErrorIn(dir, "a root must be a folder")
	}
	return &Root{rootfs.Root(dir)}, nil
}

// Dir returns the root's absolute host path.
func (r *Root) Dir() string { return string(r.fs) }

// Resolve returns the host path for a path in the root, which need not exist. It
// follows every link, the last one too, as if the root were "/": the result is
// never outside. To name a link itself, resolve its folder.
func (r *Root) Resolve(inRoot string) (string, error) { return r.fs.Resolve(inRoot) }

// Locate returns the host path to open for one that a user gave. If that lies
// under the root, its links are followed inside the root.
func (r *Root) Locate(hostPath string) (string, error) { return r.fs.Locate(hostPath) }

// ModuleFile has the Path of a module as it was given or found, and the Host path to open, or
// else the Err that keeps it out of reach.
type ModuleFile = rootfs.ModuleFile

// FindModules replaces each folder among some host paths with the modules below it,
// in the order of their names. It does not follow links to folders.
func (r *Root) FindModules(paths ...string) []ModuleFile { return r.fs.FindModules(paths...) }

// Kernel opens a kernel, named by a release that is installed under the root or by
// a host path: an image, a build or headers folder, a Module.symvers, a folder under
// lib/modules, a .deb or .rpm file, or a folder with the packages of one kernel.
func (r *Root) Kernel(name string) (*Kernel, error) {
	k, err := kernel.Open(r.fs, name)
	return newKernel(k), err
}

// Installed returns the kernel of a release, or nil. Unlike Kernel, it never takes
// the name for a path, so it suits a release that comes from a module.
func (r *Root) Installed(release string) *Kernel { return newKernel(kernel.Installed(r.fs, release)) }

// Kernels opens one kernel for each name, or else all that are installed.
func (r *Root) Kernels(names ...string) (kernels []*Kernel, err error) {
	if len(names) == 0 {
		if names, err = r.Releases(); err != nil {
			return nil, err
		}
	}
	kernels, failures := make([]*Kernel, len(names)), make([]error, len(names))
	parallel.For(len(names), func(i int) { kernels[i], failures[i] = r.Kernel(names[i]) })
	if err := cmp.Or(failures...); err != nil {
		return nil, err
	}
	return kernels, nil
}

// Releases lists the installed kernels, the oldest first.
func (r *Root) Releases() ([]string, error) { return kernel.Releases(r.fs) }

// DefaultRelease returns the running kernel if the root is that of a running system
// and has it installed, or else the newest installed kernel, or else "".
func (r *Root) DefaultRelease() (string, error) {
	if running := r.fs.Running(); r.Installed(running) != nil {
		return running, nil
	}
	releases, err := r.Releases()
	if len(releases) == 0 {
		return "", err
	}
	return releases[len(releases)-1], nil
}

// CompareReleases orders kernel releases as versions, so that 6.2 comes before 6.12.
func CompareReleases(a, b string) int { return rootfs.CompareReleases(a, b) }
