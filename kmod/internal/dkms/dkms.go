// Package dkms reads which drivers are registered with DKMS.
package dkms

import (
	"cmp"
	"path"
	"strings"

	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/rootfs"
)

// A Driver is one version of a driver that is registered with DKMS.
type Driver struct {
	ID string // NAME/VERSION
	// Sources is the folder of its source code.
	Sources string
	Builds  []Build
	dir     string
}

// A Build is DKMS's own copy of a module.
type Build struct{ Release, Name, Path string }

// Tree returns the folder in which DKMS keeps its drivers.
func Tree(root rootfs.Root) string {
	files := append([]string{"/etc/dkms/framework.conf"}, root.List("/etc/dkms/framework.conf.d", ".conf")...)
	return cmp.Or(root.Settings(files...)["dkms_tree"], "/var/lib/dkms")
}

// Read lists the drivers in a tree.
func Read(root rootfs.Root, tree string) (drivers []*Driver) {
	for _, named := range root.List(tree, "") {
		for _, dir := range root.List(named, "") {
			base := path.Base(dir)
			if base == "original_module" || strings.HasPrefix(base, "kernel-") {
				continue
			}
			d := &Driver{ID: path.Base(named) + "/" + base, dir: dir}
			d.read(root)
			if d.Sources != "" || d.Builds != nil {
				drivers = append(drivers, d)
			}
		}
	}
	return drivers
}

func (d *Driver) read(root rootfs.Root) {
	for _, entry := range root.List(d.dir, "") {
		switch release := path.Base(entry); release {
		case "source":
			host, _ := root.Resolve(entry)
			d.Sources = root.PathOf(host)
		case "build":
		default:
			for _, machine := range root.List(entry, "") {
				for _, file := range root.List(machine+"/module", "") {
					if name, ok := ko.Name(file); ok {
						d.Builds = append(d.Builds, Build{release, name, file})
					}
				}
			}
		}
	}
}

// DeclaredNames returns the modules that dkms.conf says the driver has.
func (d *Driver) DeclaredNames(root rootfs.Root) (names []string) {
	conf := root.Settings(d.dir + "/source/dkms.conf")
	for variable, value := range conf {
		if index, ok := strings.CutPrefix(variable, "BUILT_MODULE_NAME"); ok && value != "" {
			names = append(names, ko.Underscored(cmp.Or(conf["DEST_MODULE_NAME"+index], value)))
		}
	}
	if names == nil {
		return []string{ko.Underscored(path.Dir(d.ID))}
	}
	return names
}
