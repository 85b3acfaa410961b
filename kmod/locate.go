package kmod

import (
	"cmp"
	"errors"
	"os"
	"path"
	"path/filepath"
	"strings"

	"tenon/internal/text"
)

// Kernel opens a kernel, named by a release that is installed under the root or by
// a host path: an image, a build or headers folder, a Module.symvers, a folder under
// lib/modules, or a .deb or .rpm file.
func (r *Root) Kernel(name string) (*Kernel, error) {
	if k := r.Installed(name); k != nil {
		return k, nil
	}
	if isRelease(name) && !exists(name) {
		return nil, r.notInstalled(name)
	}
	host, err := r.Locate(name)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(host)
	if err != nil {
		return nil, err
	}
	if host, err = filepath.Abs(host); err != nil {
		return nil, err
	}
	var k *Kernel
	if info.IsDir() {
		k, err = r.kernelInFolder(host)
	} else {
		k, err = r.kernelInFile(host)
	}
	if err != nil {
		return nil, err
	}
	k.Name, k.system = name, nil
	return k, nil
}

func isRelease(name string) bool {
	return filepath.IsLocal(name) && !strings.ContainsAny(name, `/\`) && name != "."
}

// Kernels opens the named kernels, or else all that are installed.
func (r *Root) Kernels(names ...string) (kernels []*Kernel, err error) {
	if len(names) == 0 {
		if names, err = r.Releases(); err != nil {
			return nil, err
		}
	}
	kernels = make([]*Kernel, len(names))
	for i, name := range names {
		if kernels[i], err = r.Kernel(name); err != nil {
			return nil, err
		}
	}
	return kernels, nil
}

func (r *Root) notInstalled(name string) error {
	releases, _ := r.Releases()
	return errors.New(text.Printablef("no kernel %s is installed under %s (it has %s), and no file has that name",
		name, r.dir, cmp.Or(strings.Join(releases, ", "), "none")))
}

// Installed returns the kernel of a release, or nil. Unlike Kernel, it never takes
// the name for a path, so it suits a release that comes from a module.
func (r *Root) Installed(release string) *Kernel {
	if !isRelease(release) {
		return nil
	}
	dir := r.ModulesDir(release)
	k := newKernel(release)
	k.system = r
	k.addBoot(r, "/boot", release)
	k.symvers = r.source(append(packedNames("/boot/symvers-"+release), packedNames(dir+"/symvers")...)...)
	k.image = cmp.Or(k.image, r.source(dir+"/vmlinuz", dir+"/vmlinux", dir+"/vmlinux.xz", dir+"/vmlinux.gz"))
	k.config = cmp.Or(k.config, r.source(dir+"/config"))
	k.systemMap = cmp.Or(k.systemMap, r.source(dir+"/System.map"))
	k.bootable = k.image != nil || k.symvers != nil
	for _, build := range []string{dir + "/build", "/usr/src/linux-headers-" + release, "/usr/src/kernels/" + release} {
		if r.find(build) != "" {
			k.addBuild(r, build)
			break
		}
	}
	if k.image == nil && k.symvers == nil {
		return nil
	}
	k.addModules(r, dir)
	k.findStableABI(r, "/boot", "symsets-"+release+".tar.gz")
	k.findStableABI(r, path.Dir(dir)+"/kabi-current", "kabi_stablelist_ARCH", "kabi_whitelist_ARCH")
	return k
}

func packedNames(name string) []string {
	return []string{name, name + ".zst", name + ".gz", name + ".xz"}
}

// addBoot adds the files that a release has in a folder such as /boot.
func (k *Kernel) addBoot(r *Root, dir, release string) {
	named := func(prefix string) string { return dir + "/" + prefix + "-" + release }
	k.image = cmp.Or(k.image, r.source(named("vmlinuz"), named("vmlinux"), named("vmlinux")+".gz", named("vmlinux")+".xz", named("Image")))
	k.config = r.source(named("config"))
	k.systemMap = r.source(named("System.map"))
}

// addBuild adds the files of a build or headers folder, where none are known yet.
func (k *Kernel) addBuild(r *Root, dir string) {
	k.symvers = cmp.Or(k.symvers, r.source(packedNames(dir+"/Module.symvers")...))
	k.config = cmp.Or(k.config, r.source(dir+"/.config", dir+"/include/config/auto.conf"))
	k.systemMap = cmp.Or(k.systemMap, r.source(dir+"/System.map"))
	k.image = cmp.Or(k.image, r.source(dir+"/arch/x86/boot/bzImage", dir+"/vmlinux"))
	k.utsVersion = r.source(dir+"/include/generated/utsversion.h", dir+"/include/generated/compile.h")
	if k.Release == "" {
		// Debian's kernel.release is not the release that modules are built for.
		header, _ := r.source(dir + "/include/generated/utsrelease.h").text()
		plain, _ := r.source(dir + "/include/config/kernel.release").text()
		k.Release = cmp.Or(definedString(header, "UTS_RELEASE"), strings.TrimSpace(plain))
	}
	k.findStableABI(r, dir, "Module.kabi_ARCH", "Module.kabi", "kabi_stablelist", "kabi_whitelist", "abi_symbollist")
}

// definedString returns the string that a generated header gives to a macro.
func definedString(header, macro string) string {
	_, rest, _ := strings.Cut(header, "#define "+macro+` "`)
	value, _, _ := strings.Cut(rest, `"`)
	return value
}

// around returns the tree that holds a host path, and the path in that tree: this
// root if it does, so that links stay inside, and otherwise the whole host.
func (r *Root) around(host string) (*Root, string) {
	tree := r
	inRoot, err := filepath.Rel(r.dir, host)
	if err != nil || !filepath.IsLocal(inRoot) {
		volume := filepath.VolumeName(host)
		tree, inRoot = &Root{withSeparator(volume)}, host[len(volume):]
	}
	return tree, path.Join("/", filepath.ToSlash(inRoot))
}

// below returns the root that a folder in this one is the top of.
func (r *Root) below(dir string) *Root {
	return &Root{filepath.Join(r.dir, filepath.FromSlash(dir))}
}

func (r *Root) kernelInFolder(host string) (*Kernel, error) {
	tree, dir := r.around(host)
	if top, ok := strings.CutSuffix(path.Dir(dir), "/lib/modules"); ok {
		if k := tree.below(strings.TrimSuffix(top, "/usr")).Installed(path.Base(dir)); k != nil {
			return k, nil
		}
	}
	k := newKernel("")
	if k.addBuild(tree, dir); k.symvers == nil && k.image == nil {
		return nil, text.ErrorIn(host, "no Module.symvers or kernel image in this folder")
	}
	return k, k.findRelease()
}

func (r *Root) kernelInFile(host string) (*Kernel, error) {
	file := &source{name: host}
	format, err := file.format()
	if err != nil {
		return nil, err
	}
	if format == packageFormat {
		return openPackage(host)
	}
	tree, inRoot := r.around(host)
	dir, base := path.Split(inRoot)
	k := newKernel("")
	if format == listFormat {
		k.symvers = file
		if strings.HasPrefix(base, "Module.symvers") {
			k.addBuild(tree, dir)
		} else if release, ok := strings.CutPrefix(base, "symvers-"); ok {
			for _, suffix := range packedNames("") {
				release = strings.TrimSuffix(release, suffix)
			}
			k.Release = release
			k.addBoot(tree, dir, release)
		}
		return k, k.findRelease()
	}
	k.image = file
	if err := k.findRelease(); err != nil {
		return nil, err
	}
	// What lies beside the image counts if it carries the image's release.
	if isRelease(k.Release) {
		k.addBoot(tree, dir, k.Release)
		if top, ok := strings.CutSuffix(dir, "/boot/"); ok {
			system := tree.below(top)
			k.addModules(system, system.ModulesDir(k.Release))
		} else if top, ok := strings.CutSuffix(dir, "/lib/modules/"+k.Release+"/"); ok {
			k.config = cmp.Or(k.config, tree.source(dir+"config"))
			k.addModules(tree.below(top), "/lib/modules/"+k.Release)
		}
	}
	return k, nil
}

// findRelease asks the image, if nothing cheaper has told.
func (k *Kernel) findRelease() error {
	if k.Release != "" || k.image == nil {
		return nil
	}
	facts, err := k.facts()
	if err == nil {
		k.Release = facts.Release
	} else if k.symvers != nil {
		return nil
	}
	return err
}
