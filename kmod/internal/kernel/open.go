package kernel

import (
	"cmp"
	"errors"
	"io"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod/internal/rootfs"
	"tenon/kmod/internal/unpack"
)

// Open returns the one kernel that a release or a host path stands for.
func Open(r rootfs.Root, name string) (*Kernel, error) {
	found := Gather(r, []string{name})
	for _, f := range found {
		if f.Err != nil {
			return nil, f.Err
		}
	}
	if len(found) > 1 {
		return nil, text.ErrorIn(name, "this folder has the packages of %d kernels; name one kernel", len(found))
	}
	found[0].Kernel.Name = name
	return found[0].Kernel, nil
}

func openUnpackaged(r rootfs.Root, name string) (*Kernel, error) {
	if k := Installed(r, name); k != nil {
		return k, nil
	}
	if isRelease(name) && !rootfs.Exists(name) {
		return nil, notInstalled(r, name)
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
	if !info.IsDir() {
		k, err = kernelInFile(r, host)
	} else if k = kernelInFolder(r, host); k != nil {
		err = k.findRelease()
	} else {
		err = text.ErrorIn(host, "no Module.symvers, kernel image or kernel package in this folder")
	}
	if err != nil {
		return nil, err
	}
	k.Name, k.Home, k.System = name, r, ""
	return k, nil
}

func isRelease(name string) bool {
	return filepath.IsLocal(name) && !strings.ContainsAny(name, `/\`) && name != "."
}

func notInstalled(r rootfs.Root, name string) error {
	releases, _ := Releases(r)
	return errors.New(text.Printablef("no kernel %s is installed under %s (it has %s), and no file has that name",
		name, r, cmp.Or(strings.Join(releases, ", "), "none")))
}

// Installed returns the kernel of a release, or nil.
func Installed(r rootfs.Root, release string) *Kernel {
	if !isRelease(release) {
		return nil
	}
	dir := r.ModulesDir(release)
	k := newKernel(release)
	k.Home, k.System = r, r
	k.addBoot(r, "/boot", release)
	k.symvers = r.File(append(packedNames("/boot/symvers-"+release), packedNames(dir+"/symvers")...)...)
	k.image = cmp.Or(k.image, r.File(dir+"/vmlinuz", dir+"/vmlinux", dir+"/vmlinux.xz", dir+"/vmlinux.gz",
		dir+"/Image", dir+"/vmlinuz.efi", dir+"/vmlinuz-virt.efi"))
	k.config = cmp.Or(k.config, r.File(dir+"/config"))
	k.systemMap = cmp.Or(k.systemMap, r.File(dir+"/System.map"))
	k.Bootable = k.image != nil || k.symvers != nil
	for _, build := range []string{dir + "/build", "/usr/src/linux-headers-" + release, "/usr/src/kernels/" + release} {
		if r.Find(build) != "" {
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

// Beside returns another installed kernel of the system that this one is from, or nil.
func (k *Kernel) Beside(release string) *Kernel {
	if k.Home == "" {
		return nil
	}
	return Installed(k.Home, release)
}

func packedNames(name string) []string {
	return []string{name, name + ".zst", name + ".gz", name + ".xz"}
}

// addBoot adds the files that a release has in a folder such as /boot.
func (k *Kernel) addBoot(r rootfs.Root, dir, release string) {
	named := func(prefix string) string { return dir + "/" + prefix + "-" + release }
	k.image = cmp.Or(k.image, r.File(named("vmlinuz"), named("vmlinux"), named("vmlinux")+".gz", named("vmlinux")+".xz",
		named("Image"), named("Image")+".gz"))
	k.config = r.File(named("config"))
	k.systemMap = r.File(named("System.map"))
}

// addBuild adds the files of a build or headers folder, where none are known yet.
func (k *Kernel) addBuild(r rootfs.Root, dir string) {
	k.symvers = cmp.Or(k.symvers, r.File(packedNames(dir+"/Module.symvers")...))
	k.config = cmp.Or(k.config, r.File(dir+"/.config", dir+"/include/config/auto.conf"))
	k.systemMap = cmp.Or(k.systemMap, r.File(dir+"/System.map"))
	k.image = cmp.Or(k.image, r.File(dir+"/arch/x86/boot/bzImage", dir+"/vmlinux", dir+"/arch/arm64/boot/Image"))
	k.builtIn = r.File(dir+"/modules.builtin.modinfo", dir+"/modules.builtin")
	k.utsVersion = r.File(dir+"/include/generated/utsversion.h", dir+"/include/generated/compile.h")
	if k.Release == "" {
		// Debian's kernel.release is not the release that modules are built for.
		header, _ := r.File(dir + "/include/generated/utsrelease.h").Text()
		plain, _ := r.File(dir + "/include/config/kernel.release").Text()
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

// kernelInFolder returns nil if the folder is no kernel's.
func kernelInFolder(r rootfs.Root, host string) *Kernel {
	tree, dir := r.Around(host)
	if top, ok := strings.CutSuffix(path.Dir(dir), "/lib/modules"); ok {
		if k := Installed(tree.Below(strings.TrimSuffix(top, "/usr")), path.Base(dir)); k != nil {
			return k
		}
	}
	k := newKernel("")
	k.addBuild(tree, dir)
	if k.symvers == nil && k.image == nil {
		return nil
	}
	return k
}

func kernelInFile(r rootfs.Root, host string) (*Kernel, error) {
	file := &rootfs.File{Name: host}
	tree, inRoot := r.Around(host)
	dir, base := path.Split(inRoot)
	isList, err := holdsText(file)
	if top, inBoot := strings.CutSuffix(dir, "/boot/"); inBoot && errors.Is(err, os.ErrPermission) {
		// Ubuntu keeps its images from all but root. The name leads to the release's other files.
		_, release, _ := strings.Cut(base, "-")
		if k := Installed(tree.Below(top), release); k != nil && k.image != nil && k.image.Name == host {
			return k, nil
		}
	}
	if err != nil {
		return nil, err
	}
	k := newKernel("")
	if isList {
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
			system := tree.Below(top)
			k.addModules(system, system.ModulesDir(k.Release))
		} else if top, ok := strings.CutSuffix(dir, "/lib/modules/"+k.Release+"/"); ok {
			k.config = cmp.Or(k.config, tree.File(dir+"config"))
			k.addModules(tree.Below(top), "/lib/modules/"+k.Release)
		}
	}
	return k, nil
}

// findRelease asks the image, if nothing cheaper has told.
func (k *Kernel) findRelease() error {
	if k.Release != "" || k.image == nil {
		return nil
	}
	facts, err := k.Facts()
	if err == nil {
		k.Release = facts.Release
	} else if k.symvers != nil {
		return nil
	}
	return err
}

// Releases lists the installed kernels, the oldest first. A kernel is installed if
// it has a folder of modules, and an image or a list of its exports. The folder
// that a removed kernel leaves behind has neither.
func Releases(r rootfs.Root) ([]string, error) {
	var releases []string
	for _, dir := range []string{"/lib/modules", "/usr/lib/modules"} {
		entries, err := r.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if release := entry.Name(); !slices.Contains(releases, release) && Installed(r, release) != nil {
				releases = append(releases, release)
			}
		}
	}
	slices.SortFunc(releases, rootfs.CompareReleases)
	return releases, nil
}

// holdsText tells a list of exports from an image.
func holdsText(s *rootfs.File) (bool, error) {
	var file object.Partial
	if err := file.Open(s.Name); err != nil {
		return false, err
	}
	defer file.Close()
	head := file.Data[:min(len(file.Data), 64)]
	if unpack.CompressionOf(head) != unpack.Uncompressed {
		file.LoadAll()
		head = make([]byte, 64)
		err := unpack.Stream(file.Data, func(r io.Reader) error {
			n, _ := io.ReadFull(r, head) // damage shows when the whole is read
			head = head[:n]
			return nil
		})
		if err != nil {
			return false, text.ErrorIn(s.Name, "%w", err)
		}
	}
	start := text.Decode(head)
	return !strings.Contains(start, "\x00") && utf8.ValidString(start), nil
}
