package weak

import (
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

	"tenon/internal/parallel"
	"tenon/internal/text"
	"tenon/kmod"
	"tenon/kmod/relink"
)

// A source is an original module.
type source struct {
	*kmod.Module
	name   string  // depmod's, which goes by the file's
	inRoot string  // the path that a link points to
	home   *folder // nil outside lib/modules
	// relative is its path below its home, and rest that of a link below weak-updates.
	relative, rest string
	stamp          stamp
	prepared       *relink.Info // nil for an ordinary module
	// providers are the modules beside it that it needs, directly or not.
	providers []*source

	added, removed, upgraded bool
	err                      error
}

// sources are all originals under a root.
type sources struct {
	root    *kmod.Root
	folders []*folder
	byFile  map[string]*source // by host path, with no link followed at its end
	dirs    map[string]string  // host paths by paths in the root
	// usable and families have the newest first. A family is the modules of one
	// release that depend on each other.
	usable     []*source
	families   [][]*source
	named      []*source // by Options.Added or Options.Removed
	unreadable []error
}

func readSources(root *kmod.Root, folders []*folder, options *Options) *sources {
	all := &sources{root: root, folders: folders, byFile: map[string]*source{}, dirs: map[string]string{}}
	for _, f := range folders {
		all.addFolder(f.inRoot + "/extra")
		all.addFolder(f.inRoot + "/updates")
	}
	for _, file := range options.Added {
		s := all.add(file)
		s.added, all.named = true, append(all.named, s)
	}
	// A module that was once named from elsewhere stays a source while it is carried.
	for _, f := range folders {
		for rest, it := range f.items {
			if e := f.record.Entries[rest]; cmp.Or(it.target, e.Source) != "" {
				s := all.add(cmp.Or(it.target, e.Source))
				s.upgraded = s.upgraded || e.Upgraded && e.Source == s.inRoot
			}
		}
	}
	for _, file := range options.Removed {
		s := all.add(file)
		s.removed, all.named = true, append(all.named, s)
	}
	list := slices.SortedFunc(maps.Values(all.byFile), func(a, b *source) int { return cmp.Compare(a.inRoot, b.inRoot) })
	parallel.Each(list, func(s *source) { s.err = s.read(root) })
	for _, s := range list {
		switch {
		case s.removed && (!s.upgraded || s.belongsToDKMS(root)):
		case s.err == nil:
			all.usable = append(all.usable, s)
		case s.added || !s.removed && !errors.Is(s.err, fs.ErrNotExist):
			all.unreadable = append(all.unreadable, s.err)
		}
	}
	slices.SortStableFunc(all.usable, newestFirst)
	all.findFamilies()
	return all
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
		if _, isModule := kmod.ModuleName(entry.Name()); entry.IsDir() {
			all.addFolder(inRoot + "/" + entry.Name())
		} else if isModule {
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
			s.home, s.relative, s.inRoot = f, relative, f.inRoot+"/"+relative
			_, rest, _ := strings.Cut(relative, "/")
			s.rest = cmp.Or(rest, relative)
		}
	}
	all.byFile[host] = s
	return s
}

// find returns the source of a file that has been added, or nil. Unlike add, it may
// be called from several goroutines.
func (all *sources) find(file string) *source {
	dir, base := path.Split(path.Join("/", file))
	return all.byFile[filepath.Join(all.dirs[dir], base)]
}

func (s *source) read(root *kmod.Root) error {
	host, err := root.Resolve(s.inRoot)
	if err != nil {
		return err
	}
	if _, ok := kmod.ModuleName(s.inRoot); !ok {
		return text.ErrorIn(s.inRoot, "depmod takes only .ko, .ko.xz, .ko.zst and .ko.gz files")
	}
	// What lies in weak-updates is no original, and a link to it could close a circle.
	if strings.HasPrefix(s.relative, weakFolder+"/") || strings.Contains(pathInRoot(root, host), "/"+weakFolder+"/") {
		return text.ErrorIn(s.inRoot, "%w outside %s", fs.ErrNotExist, weakFolder)
	}
	info, err := os.Stat(host)
	if err != nil {
		return err
	}
	if s.Module, err = kmod.OpenModule(host); err != nil {
		return err
	}
	s.stamp = stamp{crc32.ChecksumIEEE(s.Bytes()), info.ModTime().UnixNano()}
	s.prepared, err = relink.Describe(s.Module)
	return err
}

// belongsToDKMS settles what it means that a removed file is still there. RPM names
// the old package's files after an upgrade has put new ones in their place, and those
// must stay. DKMS names files that it is about to delete.
func (s *source) belongsToDKMS(root *kmod.Root) bool {
	tree, err := root.Resolve("/var/lib/dkms")
	if err != nil || s.home == nil {
		return false
	}
	built, _ := fs.Glob(os.DirFS(tree), "*/*/"+s.home.release+"/*/module/*")
	return slices.ContainsFunc(built, func(file string) bool { return moduleName(file) == s.name })
}

// release goes by the folder, since a package may ship a member that was built earlier.
func (s *source) release() string {
	if s.home != nil {
		return s.home.release
	}
	return s.Release()
}

func newestFirst(a, b *source) int {
	// Within a release, updates comes before extra, as it does for depmod.
	second := func(s *source) int {
		if strings.HasPrefix(s.relative, "updates/") {
			return 0
		}
		return 1
	}
	return cmp.Or(kmod.CompareReleases(b.release(), a.release()), cmp.Compare(second(a), second(b)))
}

// findFamilies gives each source its providers, and groups the sources by them.
func (all *sources) findFamilies() {
	type key struct{ release, symbol string }
	exporters := map[key]*source{}
	for _, s := range slices.Backward(all.usable) {
		for _, e := range s.Exports {
			exporters[key{s.release(), e.Name}] = s
		}
	}
	needs, related := map[*source][]*source{}, map[*source][]*source{}
	for _, s := range all.usable {
		for _, wanted := range s.Imports {
			if p := exporters[key{s.release(), wanted.Name}]; p != nil && p.name != s.name && !slices.Contains(needs[s], p) {
				needs[s], related[s], related[p] = append(needs[s], p), append(related[s], p), append(related[p], s)
			}
		}
	}
	grouped := map[*source]bool{}
	for _, s := range all.usable {
		s.providers = reach(s, needs, map[*source]bool{})[1:]
		if !grouped[s] {
			all.families = append(all.families, reach(s, related, grouped))
		}
	}
}

// reach returns s, then all that edges lead to from it and that has not been seen.
func reach(s *source, edges map[*source][]*source, seen map[*source]bool) []*source {
	found := []*source{s}
	seen[s] = true
	for i := 0; i < len(found); i++ {
		for _, next := range edges[found[i]] {
			if !seen[next] {
				seen[next], found = true, append(found, next)
			}
		}
	}
	return found
}
