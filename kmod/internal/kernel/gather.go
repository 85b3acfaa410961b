package kernel

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"tenon/internal/parallel"
	"tenon/internal/text"
	"tenon/kmod/internal/rootfs"
)

// A Found is a kernel, or the Err that keeps one from being opened.
type Found struct {
	Name   string
	Kernel *Kernel
	Err    error

	packages packages
	given    int  // the index of the name that led to it
	inFolder bool // that name is a folder's
}

// Gather opens the kernels that some names stand for, in the order of those. A folder of packages
// stands for all its kernels, the oldest first. Packages that make one kernel are joined.
func Gather(r rootfs.Root, names []string) []Found {
	var inputs []Found
	for i, name := range names {
		files := packagesIn(r, name)
		for _, file := range files {
			inputs = append(inputs, Found{Name: file, given: i, inFolder: true})
		}
		if len(files) == 0 {
			inputs = append(inputs, Found{Name: name, given: i})
		}
	}
	parallel.For(len(inputs), func(i int) { inputs[i].read(r) })
	// A folder may hold the distribution's other packages too.
	isOther := func(f Found) bool { return f.inFolder && f.Err == nil && !f.packages[0].isPart() }
	inputs = slices.DeleteFunc(inputs, isOther)
	for i, name := range names {
		if !slices.ContainsFunc(inputs, func(f Found) bool { return f.given == i }) {
			err := text.ErrorIn(name, "none of the packages in this folder has a kernel")
			inputs = append(inputs, Found{Name: name, Err: err, given: i})
		}
	}
	found := join(inputs)
	parallel.For(len(found), func(i int) {
		if f := &found[i]; f.packages != nil {
			f.Kernel, f.Err = f.packages.open()
		}
	})
	slices.SortStableFunc(found, func(a, b Found) int {
		return cmp.Or(cmp.Compare(a.given, b.given), rootfs.CompareReleases(a.release(), b.release()))
	})
	return named(r, found)
}

// packagesIn returns the packages in a folder, unless that is a kernel itself.
func packagesIn(r rootfs.Root, name string) []string {
	host, err := r.Locate(name)
	if info, statErr := os.Stat(host); err != nil || statErr != nil || !info.IsDir() {
		return nil
	}
	host, err = filepath.Abs(host)
	if err != nil || Installed(r, name) != nil || kernelInFolder(r, host) != nil {
		return nil
	}
	return r.FindPackages(name)
}

// read opens a kernel, or else lists a package.
func (f *Found) read(r rootfs.Root) {
	host, err := r.Locate(f.Name)
	if err != nil || !f.inFolder && (!rootfs.IsPackage(host) || Installed(r, f.Name) != nil) {
		f.Kernel, f.Err = openUnpackaged(r, f.Name)
		return
	}
	var p *pack
	if p, f.Err = openPack(f.Name, host); f.Err == nil {
		f.packages = packages{p}
	}
}

func (f *Found) release() string {
	if f.packages == nil || len(f.packages[0].Releases) != 1 {
		return ""
	}
	return f.packages[0].Releases[0]
}

// isPart reports whether the package has something of a kernel that boots.
func (p *pack) isPart() bool {
	s := p.sources()
	hasConfig := s.config != nil && len(p.Releases) > 0
	return !p.isDebug() && (s.image != nil || s.symvers != nil || hasConfig || len(p.Modules) > 0)
}

// signedAgain is what Ubuntu adds to a version when only the signature of the image is new.
var signedAgain = pattern(`\+\d+$`)

// A build is what the packages of one kernel have in common. One release may have several.
type build struct{ release, version, architecture string }

func (f *Found) build() (b build, known bool) {
	if f.release() == "" || f.packages[0].isDebug() {
		return b, false
	}
	p := f.packages[0]
	return build{f.release(), signedAgain().ReplaceAllString(p.Version, ""), p.Architecture}, true
}

// join gives each package that has an image all those of its build that have none. Two images, as a
// signed and an unsigned one, stay two kernels.
func join(inputs []Found) (kernels []Found) {
	images, parts := map[build][]int{}, map[build][]Found{}
	var builds []build
	for _, f := range inputs {
		switch b, known := f.build(); {
		case !known:
			kernels = append(kernels, f)
		case f.packages[0].sources().image != nil:
			images[b] = append(images[b], len(kernels))
			kernels = append(kernels, f)
		default:
			if parts[b] == nil {
				builds = append(builds, b)
			}
			parts[b] = append(parts[b], f)
		}
	}
	for _, b := range builds {
		if images[b] == nil {
			images[b] = []int{len(kernels)}
			kernels = append(kernels, parts[b][0])
			parts[b] = parts[b][1:]
		}
		for _, i := range images[b] {
			for _, part := range parts[b] {
				if k := &kernels[i]; !slices.ContainsFunc(k.packages, part.packages[0].equals) {
					k.packages = append(k.packages, part.packages[0])
					k.given = min(k.given, part.given)
				}
			}
		}
	}
	return kernels
}

func (p *pack) equals(other *pack) bool { return p.hash == other.hash }

// named calls a kernel by its release if no one path of the user's stands for it, and no other has that release.
func named(r rootfs.Root, found []Found) []Found {
	count := map[string]int{}
	for _, f := range found {
		count[cmp.Or(f.release(), f.Name)]++
	}
	for i := range found {
		f := &found[i]
		if (f.inFolder || len(f.packages) > 1) && f.release() != "" && count[f.release()] == 1 {
			f.Name = f.release()
		}
		if f.Err != nil {
			f.Kernel = nil
		} else if f.packages != nil {
			f.Kernel.Name, f.Kernel.Home = f.Name, r
		}
	}
	return found
}
