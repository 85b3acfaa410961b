package weak

import (
	"bytes"
	"cmp"
	"errors"
	"hash/crc32"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"tenon/internal/object"
	"tenon/internal/parallel"
	"tenon/internal/text"
	"tenon/kmod"
	"tenon/kmod/internal/dkms"
	"tenon/kmod/internal/rootfs"
	"tenon/kmod/relink"
)

// A source is an original module.
type source struct {
	*kmod.Module
	name   string  // depmod's, which goes by the file's
	inRoot string  // where it is, or was
	home   *folder // nil outside lib/modules
	// relative is its path below its home, and rest that of a link below weak-updates.
	relative, rest string

	host     string // of the file that was read: the original, or what was kept of it
	file     []byte
	digest   func() string
	stamp    stamp
	usage    sync.Once
	prepared *relink.Info // nil for an ordinary module
	// providers are the modules beside it that it needs, directly or not.
	providers []*source

	lineage
	memories                 []memory
	added, removed, upgraded bool
	err                      error // of reading the original
}

// isThere reports whether the original is in its place, and is to stay.
func (s *source) isThere() bool { return s.err == nil && !s.removed }

func (s *source) isGone() bool { return errors.Is(s.err, fs.ErrNotExist) }

// sources are all originals under a root.
type sources struct {
	root    rootfs.Root
	folders []*folder
	drivers []*dkms.Driver
	shelter bool
	// someLeave is set while a package manager is removing a kernel.
	someLeave bool
	byFile    map[string]*source // by host path, with no link followed at its end
	byName    map[string][]*source
	dirs      map[string]string // host paths by paths in the root
	// usable and families have the newest first. A family is the modules of one
	// release that depend on each other.
	usable     []*source
	families   [][]*source
	missing    []*source // wanted, with nothing left to read
	named      []*source // by Options.Added or Options.Removed
	unreadable []error
}

func readSources(root rootfs.Root, folders []*folder, options *Options) *sources {
	tree := dkms.Tree(root)
	all := &sources{root: root, folders: folders, drivers: dkms.Read(root, tree), shelter: needsShelter(root, tree),
		byFile: map[string]*source{}, byName: map[string][]*source{}, dirs: map[string]string{}}
	all.someLeave = options.isMidway() && root.List(leavingFolder, "") != nil
	all.gather(options)
	sorted := slices.SortedFunc(maps.Values(all.byFile), func(a, b *source) int {
		return cmp.Compare(a.inRoot, b.inRoot)
	})
	parallel.Each(sorted, func(s *source) { s.err = all.read(s) })
	for _, s := range sorted {
		all.byName[s.name] = append(all.byName[s.name], s)
		// RPM names the old package's files after an upgrade has put new ones in their place.
		// DKMS names files that it is about to delete, also when it is their kernel that goes.
		endsUpgrade := s.upgraded && s.err == nil && s.DKMS == ""
		s.upgraded = s.upgraded && !s.removed
		s.removed = s.removed && !endsUpgrade && (s.DKMS == "" || !s.home.leaving)
	}
	for _, s := range sorted {
		all.admit(s)
	}
	slices.SortStableFunc(all.usable, newestFirst)
	all.findFamilies()
	return all
}

// gather adds every file that may be a source.
func (all *sources) gather(options *Options) {
	for _, f := range all.folders {
		all.addFolder(f.inRoot + "/extra")
		all.addFolder(f.inRoot + "/updates")
	}
	for _, file := range options.Added {
		s := all.add(file)
		s.added = true
		all.named = append(all.named, s)
	}
	carried := map[*source]*source{} // the originals, by the files in weak-updates
	for _, f := range all.folders {
		for _, it := range f.items {
			if it.target != "" {
				all.add(it.target)
			}
		}
		for _, m := range f.memories() {
			s := all.add(m.Source)
			s.upgraded = s.upgraded || m.Upgraded
			s.memories = append(s.memories, m)
			if m.rest != "" && options.Removed != nil {
				carried[all.add(f.weakPath(m.rest))] = s
			}
		}
	}
	for _, file := range options.Removed {
		s := all.add(file)
		s = cmp.Or(carried[s], s)
		s.removed = true
		all.named = append(all.named, s)
	}
}

func (all *sources) admit(s *source) {
	if s.removed {
		return
	}
	if s.err != nil && (s.added || !s.isGone()) {
		all.unreadable = append(all.unreadable, s.err)
	}
	if s.err != nil && !all.recall(s) {
		return
	}
	if s.err == nil || s.Orphan {
		all.observe(s)
	}
	if s.Module == nil {
		all.missing = append(all.missing, s)
	} else {
		all.usable = append(all.usable, s)
	}
}

func (all *sources) addFolder(inRoot string) {
	host, err := all.root.Resolve(inRoot)
	var entries []fs.DirEntry
	if err == nil {
		entries, err = os.ReadDir(host)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		all.unreadable = append(all.unreadable, err)
	}
	for _, entry := range entries {
		if entry.IsDir() {
			all.addFolder(inRoot + "/" + entry.Name())
		} else if isModule(entry.Name()) {
			all.add(inRoot + "/" + entry.Name())
		}
	}
}

// add returns the one source that a file has under all its names, which need not exist.
func (all *sources) add(file string) *source {
	file = path.Join("/", file)
	dir, base := path.Split(file)
	if all.dirs[dir] == "" {
		host, _ := all.root.Resolve(dir) // read reports the error
		all.dirs[dir] = cmp.Or(host, dir)
	}
	host := filepath.Join(all.dirs[dir], base)
	if s := all.byFile[host]; s != nil {
		return s
	}
	s := &source{name: moduleName(base), inRoot: file, rest: file[1:]}
	for _, f := range all.folders {
		relative, ok := strings.CutPrefix(file, f.inRoot+"/")
		if !ok {
			relative, ok = strings.CutPrefix(filepath.ToSlash(host), filepath.ToSlash(f.host)+"/")
		}
		if ok {
			s.settle(f, relative)
		}
	}
	// Its kernel's folder may be gone.
	if below, ok := strings.CutPrefix(strings.TrimPrefix(file, "/usr"), "/lib/modules/"); ok && s.home == nil {
		if release, relative, ok := strings.Cut(below, "/"); ok {
			s.settle(newFolder(all.root, release), relative)
		}
	}
	all.byFile[host] = s
	return s
}

func (s *source) settle(home *folder, relative string) {
	_, rest, _ := strings.Cut(relative, "/")
	s.home, s.relative, s.rest = home, relative, cmp.Or(rest, relative)
	s.inRoot = home.inRoot + "/" + relative
}

// find returns the source of a file that has been added, or nil. Unlike add, it may
// be called from several goroutines.
func (all *sources) find(file string) *source {
	dir, base := path.Split(path.Join("/", file))
	return all.byFile[filepath.Join(all.dirs[dir], base)]
}

// read reads the original.
func (all *sources) read(s *source) error {
	host, err := all.root.Resolve(s.inRoot)
	if err != nil {
		return err
	}
	if !isModule(s.inRoot) {
		return text.ErrorIn(s.inRoot, "depmod takes only .ko, .ko.xz, .ko.zst and .ko.gz files")
	}
	// What lies in weak-updates is no original, and a link to it could close a circle.
	if strings.HasPrefix(s.relative, weakFolder+"/") ||
		strings.Contains(all.root.PathOf(host), "/"+weakFolder+"/") {
		return text.ErrorIn(s.inRoot, "%w outside %s", fs.ErrNotExist, weakFolder)
	}
	info, err := os.Stat(host)
	if err == nil {
		err = s.load(host)
	}
	if err != nil {
		return err
	}
	s.stamp = stamp{crc32.ChecksumIEEE(s.Bytes()), info.ModTime().UnixNano()}
	for _, d := range all.drivers {
		if s.isBuildOf(all.root, d) {
			s.DKMS, s.Sources = d.ID, d.Sources
		}
	}
	return nil
}

func (s *source) load(host string) error {
	if info, err := os.Stat(host); err == nil && !info.Mode().IsRegular() {
		return text.ErrorIn(host, "not a regular file")
	}
	var file []byte
	err := object.WithFile(host, func(data []byte) error {
		file = bytes.Clone(data)
		return nil
	})
	if err != nil {
		return err
	}
	m, err := kmod.ParseModule(host, file)
	if err != nil {
		return err
	}
	if s.prepared, err = relink.Describe(m); err != nil {
		return err
	}
	s.Module, s.host, s.file = m, host, file
	s.digest = sync.OnceValue(func() string { return digest(file) })
	return nil
}

// isBuildOf reports whether a source is one of a driver's builds.
func (s *source) isBuildOf(root rootfs.Root, d *dkms.Driver) bool {
	return s.home != nil && slices.ContainsFunc(d.Builds, func(b dkms.Build) bool {
		if b.Release != s.home.release || b.Name != s.name {
			return false
		}
		host, _ := root.Resolve(b.Path)
		return host == s.host || sameContent(host, s.host)
	})
}
