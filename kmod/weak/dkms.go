package weak

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"tenon/kmod"
	"tenon/kmod/internal/rootfs"
)

// A dkmsDriver is one version of a driver that is registered with DKMS.
type dkmsDriver struct {
	id string // NAME/VERSION
	// dir is its folder in DKMS's tree, and sources that of its source code.
	dir, sources string
	builds       []dkmsBuild
}

// A dkmsBuild is DKMS's own copy of a module.
type dkmsBuild struct{ release, name, inRoot string }

func dkmsTree(root rootfs.Root) string {
	files := append([]string{"/etc/dkms/framework.conf"}, root.List("/etc/dkms/framework.conf.d", ".conf")...)
	return cmp.Or(readSettings(root, files...)["dkms_tree"], "/var/lib/dkms")
}

func readDKMS(root rootfs.Root, tree string) (drivers []*dkmsDriver) {
	for _, named := range root.List(tree, "") {
		for _, dir := range root.List(named, "") {
			base := path.Base(dir)
			if base == "original_module" || strings.HasPrefix(base, "kernel-") {
				continue
			}
			d := &dkmsDriver{id: path.Base(named) + "/" + base, dir: dir}
			d.read(root)
			if d.sources != "" || d.builds != nil {
				drivers = append(drivers, d)
			}
		}
	}
	return drivers
}

func (d *dkmsDriver) read(root rootfs.Root) {
	for _, entry := range root.List(d.dir, "") {
		switch release := path.Base(entry); release {
		case "source":
			host, _ := root.Resolve(entry)
			d.sources = pathInRoot(root, host)
		case "build":
		default:
			for _, machine := range root.List(entry, "") {
				for _, file := range root.List(machine+"/module", "") {
					if name, ok := kmod.ModuleName(file); ok {
						d.builds = append(d.builds, dkmsBuild{release, name, file})
					}
				}
			}
		}
	}
}

// installed reports whether a source is one of the driver's builds.
func (d *dkmsDriver) installed(root rootfs.Root, s *source) bool {
	return s.home != nil && slices.ContainsFunc(d.builds, func(b dkmsBuild) bool {
		if b.release != s.home.release || b.name != s.name {
			return false
		}
		host, _ := root.Resolve(b.inRoot)
		return host == s.host || sameContent(host, s.host)
	})
}

// declaredNames returns the modules that dkms.conf says the driver has.
func (d *dkmsDriver) declaredNames(root rootfs.Root) (names []string) {
	conf := readSettings(root, d.dir+"/source/dkms.conf")
	for variable, value := range conf {
		if index, ok := strings.CutPrefix(variable, "BUILT_MODULE_NAME"); ok && value != "" {
			names = append(names, moduleName(cmp.Or(conf["DEST_MODULE_NAME"+index], value)))
		}
	}
	if names == nil {
		return []string{moduleName(path.Dir(d.id))}
	}
	return names
}

// hasHeaders reports whether DKMS could build for the folder's kernel.
func (f *folder) hasHeaders() bool { return f.root.Has(f.inRoot + "/build/include") }

// needsShelter reports whether carried modules must be copies under other names. DKMS installs
// nothing where it finds a file of the module's own name and version, and both it and dpkg
// replace and delete files without notice. With dpkg, DKMS can arrive at any time.
func needsShelter(root rootfs.Root, dkmsTree string) bool {
	return root.Has(dkmsTree) || root.Has("/var/lib/dpkg")
}

// sheltered turns foo.ko.xz into foo.weak.ko.xz, which is still foo to depmod and modprobe.
func sheltered(rest string) string {
	dir, base := path.Split(rest)
	stem, suffix, _ := strings.Cut(base, ".")
	return dir + stem + ".weak." + strings.TrimPrefix(suffix, "weak.")
}
