package weak

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"tenon/internal/parallel"
	"tenon/internal/text"
	"tenon/kmod"
	"tenon/kmod/internal/depmod"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/internal/rootfs"
)

const weakFolder = "weak-updates"

// A folder is one release's under lib/modules, whether its kernel is installed or not.
type folder struct {
	root         rootfs.Root
	release      string
	inRoot, host string
	kernel       *kmod.Kernel // nil if it is not installed
	leaving      bool
	index        func() depmod.Index
	builtIn      func() map[string]bool
	record       record
	// items are the modules in weak-updates that an update may change, and foreign
	// are all other files there. Both go by their paths below weak-updates.
	items   map[string]item
	foreign []string
	err     error
}

// An item is a weak link or a copy that tenon made.
type item struct {
	target string // of a link, as a path in the root
	digest string // of a copy
}

// readFolders reads every release's folder.
func readFolders(system *kmod.Root, options *Options) ([]*folder, error) {
	root := rootfs.Root(system.Dir())
	folders, err := listFolders(root)
	parallel.Each(folders, func(f *folder) {
		f.read()
		f.kernel = system.Installed(f.release)
		f.leaving = options.isMidway() && root.Has(leavingFolder+"/"+f.release)
	})
	return folders, err
}

// listFolders has the oldest first.
func listFolders(root rootfs.Root) ([]*folder, error) {
	byHost := map[string]*folder{}
	var folders []*folder
	for _, top := range []string{"/lib/modules", "/usr/lib/modules"} {
		host, err := root.Resolve(top)
		if err != nil {
			return nil, err
		}
		entries, err := os.ReadDir(host)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			f := newFolder(root, entry.Name())
			switch info, err := os.Stat(f.host); {
			case err != nil || !info.IsDir():
			case byHost[f.host] == nil:
				byHost[f.host] = f
				folders = append(folders, f)
			case filepath.Base(f.host) == f.release: // the other name was a link to it
				*byHost[f.host] = *f
			}
		}
	}
	slices.SortFunc(folders, func(a, b *folder) int { return kmod.CompareReleases(a.release, b.release) })
	return folders, nil
}

func newFolder(root rootfs.Root, release string) *folder {
	f := &folder{root: root, release: release, inRoot: root.ModulesDir(release), items: map[string]item{}}
	f.host, f.err = root.Resolve(f.inRoot)
	f.index = sync.OnceValue(func() depmod.Index { return depmod.Index(root.Read(f.inRoot + "/" + depmod.IndexFile)) })
	f.builtIn = sync.OnceValue(func() map[string]bool {
		names := map[string]bool{}
		for _, file := range text.Lines(root.Read(f.inRoot + "/modules.builtin")) {
			names[moduleName(file)] = true
		}
		return names
	})
	return f
}

func (f *folder) isBootable() bool { return f.kernel != nil && kernel.Of(f.kernel).Bootable }

func (f *folder) isStaying() bool { return f.isBootable() && !f.leaving }

// memories returns the entries of an installed kernel. Those of any other are out of date.
func (f *folder) memories() []memory {
	if f.kernel == nil {
		return nil
	}
	all := f.record.all()
	for i := range all {
		all[i].folder = f
	}
	return all
}

// sourceOf returns the original of an item.
func (f *folder) sourceOf(rest string) string {
	return cmp.Or(f.items[rest].target, f.record.Entries[rest].Source)
}

func (f *folder) open(inRoot string) (*kmod.Module, error) {
	host, err := f.root.Resolve(inRoot)
	if err != nil {
		return nil, err
	}
	return kmod.OpenModule(host)
}

// join returns a host path below the folder, without following any link.
func (f *folder) join(relative ...string) string {
	return filepath.Join(f.host, filepath.FromSlash(path.Join(relative...)))
}

// weakPath returns the path in the root for one below weak-updates.
func (f *folder) weakPath(rest string) string { return path.Join(f.inRoot, weakFolder, rest) }

func (f *folder) read() {
	// Through a link, an update would reach files that belong to something else.
	for _, name := range []string{weakFolder, stateFolder, keptFolder} {
		if info, err := os.Lstat(f.join(name)); err == nil && !info.IsDir() {
			f.err = fmt.Errorf("%s is a link or a file; make it a folder", f.join(name))
		}
	}
	if f.err == nil {
		f.record, f.err = readRecord(f.join(recordFile))
	}
	if f.err == nil {
		f.err = f.readItems("")
	}
}

func (f *folder) readItems(dir string) error {
	entries, err := os.ReadDir(f.join(weakFolder, dir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for i := 0; i < len(entries) && err == nil; i++ {
		rest := path.Join(dir, entries[i].Name())
		if entries[i].IsDir() {
			err = f.readItems(rest)
		} else {
			err = f.readItem(rest, entries[i].Type())
		}
	}
	return err
}

func (f *folder) readItem(rest string, kind fs.FileMode) error {
	host := f.join(weakFolder, rest)
	switch name, isModule := kmod.ModuleName(rest); {
	case isModule && kind == fs.ModeSymlink:
		target, err := os.Readlink(host)
		if err != nil {
			return err
		}
		target = filepath.ToSlash(target)
		if !path.IsAbs(target) {
			target = path.Join(f.root.PathOf(filepath.Dir(host)), target)
		}
		if moduleName(target) == name { // otherwise it is someone's alias
			f.items[rest] = item{target: target}
			return nil
		}
	case isModule && kind.IsRegular() && f.record.mayOwn(rest):
		data, err := os.ReadFile(host)
		if err != nil {
			return err
		}
		if sum := digest(data); f.record.owns(rest, sum) {
			f.items[rest] = item{digest: sum}
			return nil
		}
	}
	f.foreign = append(f.foreign, rest)
	return nil
}

func moduleName(file string) string {
	name, _ := kmod.ModuleName(file)
	return name
}

func digest(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

func isModule(file string) bool {
	_, ok := kmod.ModuleName(file)
	return ok
}

// hasHeaders reports whether DKMS could build for the folder's kernel.
func (f *folder) hasHeaders() bool { return f.root.Has(f.inRoot + "/build/include") }
