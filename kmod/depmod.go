package kmod

// DepmodConfigDirs returns the folders in a root that configure depmod. Of two files
// of one name, the earlier counts.
func DepmodConfigDirs() []string {
	return []string{"/etc/depmod.d", "/run/depmod.d", "/usr/local/lib/depmod.d", "/usr/lib/depmod.d", "/lib/depmod.d"}
}

// Pick returns the installed module that depmod would pick for a name, as a path
// below the kernel's folder, or "". Ignored is as Options.IgnoreFolders.
func (k *Kernel) Pick(name string, ignored []string) (string, error) {
	if k.tree == nil {
		return "", nil
	}
	addOns, err := k.tree.addOns()
	if err != nil {
		return "", err
	}
	if a, ok := k.tree.addOnFor(addOns, name, ignored); ok {
		return a.Path, nil
	}
	own, _ := k.tree.ownFile(name)
	return own.Path, nil
}
