package kernel

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"tenon/internal/cache"
	"tenon/internal/parallel"
	"tenon/internal/text"
	"tenon/kmod/internal/depmod"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/rootfs"
)

// ownFolder holds the modules that came with a kernel. All others are add-ons.
const ownFolder = "kernel"

// Tree is a kernel's folder under lib/modules. It opens only the modules
// that a question leads to.
type Tree struct {
	root   rootfs.Root
	dir    string // in the root
	host   string
	hasOwn bool

	Owners     func() map[string]string // by symbol, from modules.symbols; nil without it
	indexed    func() map[string]string // relative paths by name, from modules.dep
	ownFiles   func() []rootfs.ModuleFile
	own        func() map[string]rootfs.ModuleFile
	stamp      func() string
	addOns     func() (*addOns, error)
	allExports func() ([]ko.Export, error) // of its own modules, sorted by name
	opened     sync.Map                    // of *OpenedModule, by relative path
}

// addOns are the modules outside ownFolder, the best rank first.
type addOns struct {
	order  *depmod.Order
	all    []addOn
	byName map[string][]addOn
}

type addOn struct {
	rootfs.ModuleFile // with a relative Path
	name              string
	rank              int
}

// An OpenedModule is read once, however many ask for it.
type OpenedModule struct {
	once sync.Once
	*ko.Module
	exports *ko.Table
	err     error
}

func (k *Kernel) addModules(r rootfs.Root, dir string) {
	host := r.Find(dir)
	if host == "" {
		return
	}
	t := &Tree{root: r, dir: dir, host: host, hasOwn: r.Find(dir+"/"+ownFolder) != ""}
	t.Owners = sync.OnceValue(t.readOwners)
	t.indexed = sync.OnceValue(t.readIndex)
	t.ownFiles = sync.OnceValue(t.listOwn)
	t.stamp = sync.OnceValue(t.readStamp)
	t.own = sync.OnceValue(t.indexOwn)
	t.addOns = sync.OnceValues(func() (*addOns, error) { return t.listAddOns(k.Release) })
	t.allExports = sync.OnceValues(t.readAllExports)
	k.Tree = t
	k.builtIn = cmp.Or(r.File(dir+"/modules.builtin.modinfo", dir+"/modules.builtin"), k.builtIn)
}

// readOwners and readIndex only spare a search, so they give up on any trouble.
func (t *Tree) readOwners() map[string]string {
	content, _ := t.root.File(t.dir + "/modules.symbols").Text()
	owners := make(map[string]string, len(content)/48)
	for _, line := range text.Lines(content) {
		if entry, ok := strings.CutPrefix(line, "alias symbol:"); ok {
			symbol, owner, _ := strings.Cut(entry, " ")
			owners[symbol] = owner
		}
	}
	if len(owners) == 0 {
		return nil
	}
	return owners
}

func (t *Tree) readIndex() map[string]string {
	content, _ := t.root.File(t.dir + "/modules.dep").Text()
	paths := make(map[string]string, len(content)/128)
	for _, line := range text.Lines(content) {
		relative, _, _ := strings.Cut(line, ":")
		name, _ := ko.Name(relative)
		paths[name] = relative
	}
	return paths
}

func (t *Tree) listOwn() (files []rootfs.ModuleFile) {
	if t.hasOwn {
		files = t.root.Walk(nil, ownFolder, t.root.Find(t.dir+"/"+ownFolder))
	}
	for i := range files {
		files[i].Path = filepath.ToSlash(files[i].Path)
	}
	return files
}

func (t *Tree) indexOwn() map[string]rootfs.ModuleFile {
	files := make(map[string]rootfs.ModuleFile, len(t.ownFiles()))
	for _, file := range t.ownFiles() {
		name, _ := ko.Name(file.Path)
		files[name] = file
	}
	return files
}

func (t *Tree) listAddOns(release string) (*addOns, error) {
	entries, err := os.ReadDir(t.host)
	if err != nil {
		return nil, err
	}
	var files []rootfs.ModuleFile
	for _, entry := range entries {
		if name := entry.Name(); name != ownFolder && name != "build" && name != "source" {
			files = t.root.Visit(files, "", rootfs.WithSeparator(t.host), entry)
		}
	}
	list := &addOns{byName: map[string][]addOn{}}
	if len(files) == 0 {
		return list, nil
	}
	if list.order, err = depmod.ReadOrder(t.root, release); err != nil {
		return nil, err
	}
	for _, file := range files {
		file.Path = filepath.ToSlash(file.Path)
		name, _ := ko.Name(file.Path)
		if rank, searched := list.order.Rank(file.Path); searched && file.Err == nil && rootfs.Exists(file.Host) {
			list.all = append(list.all, addOn{file, name, rank})
		}
	}
	slices.SortStableFunc(list.all, func(a, b addOn) int { return cmp.Compare(a.rank, b.rank) })
	for _, a := range list.all {
		list.byName[a.name] = append(list.byName[a.name], a)
	}
	return list, nil
}

// OwnFile returns the file of the kernel's own module of a name.
func (t *Tree) OwnFile(name string) (rootfs.ModuleFile, bool) {
	if relative := t.indexed()[name]; strings.HasPrefix(relative, ownFolder+"/") {
		return rootfs.ModuleFile{Path: relative}, true
	}
	file, ok := t.own()[name]
	return file, ok
}

// addOnFor returns the add-on that depmod would pick for a name, if it would pick one.
func (t *Tree) addOnFor(list *addOns, name string, ignored []string) (best addOn, ok bool) {
	for _, a := range list.byName[name] {
		// Between equals, only depmod's last run tells.
		if !isIgnored(a.Path, ignored) && (!ok || a.rank == best.rank && t.indexed()[name] == a.Path) {
			best, ok = a, true
		}
	}
	if !ok {
		return best, false
	}
	own, present := t.OwnFile(name)
	rank, searched := list.order.Rank(own.Path)
	return best, !present || !searched || best.rank < rank || best.rank == rank && t.indexed()[name] == best.Path
}

func isIgnored(relative string, ignored []string) bool {
	top, _, _ := strings.Cut(relative, "/")
	return slices.Contains(ignored, top) || slices.Contains(ignored, relative)
}

// open reads a module, once. Only an add-on keeps its contents, to be judged later.
func (t *Tree) open(r *ko.Reader, file rootfs.ModuleFile) *OpenedModule {
	entry, ok := t.opened.Load(file.Path)
	if !ok {
		entry, _ = t.opened.LoadOrStore(file.Path, new(OpenedModule))
	}
	o := entry.(*OpenedModule)
	o.once.Do(func() {
		if file.Host == "" && file.Err == nil {
			file.Host, file.Err = t.root.Resolve(t.dir + "/" + file.Path)
		}
		switch {
		case file.Err != nil:
			o.err = file.Err
		case !strings.HasPrefix(file.Path, ownFolder+"/"):
			o.Module, o.err = ko.Open(file.Host)
		default:
			if o.Module, o.err = cmp.Or(r, new(ko.Reader)).Read(file.Host, file.Host, true, nil); o.err == nil {
				o.err = o.Damage
			}
		}
		o.exports = new(ko.Table)
		if o.err == nil {
			o.exports = ko.NewTable(o.Exports, false)
		}
	})
	return o
}

// OpenAll reads modules side by side.
func (t *Tree) OpenAll(files []rootfs.ModuleFile) []*OpenedModule {
	opened := make([]*OpenedModule, len(files))
	parallel.ForWith(len(files), func(r *ko.Reader, i int) { opened[i] = t.open(r, files[i]) })
	return opened
}

func (t *Tree) readAllExports() ([]ko.Export, error) {
	files := t.ownFiles()
	key := keyOf(files)
	if stored, ok := cache.Load("trees", key); ok {
		return decodeExports(stored), nil
	}
	var rows []ko.Export
	var err error
	for _, o := range t.OpenAll(files) {
		err = cmp.Or(err, o.err)
		if o.err == nil {
			rows = append(rows, o.Exports...)
		}
	}
	slices.SortStableFunc(rows, byName)
	if err == nil && key != "" && key == keyOf(files) {
		cache.Store("trees", key, encodeExports(rows))
	}
	return rows, err
}

func byName(a, b ko.Export) int { return strings.Compare(a.Name, b.Name) }

// keyOf returns a name that changes whenever any of some files does, or "" if their status cannot
// vouch for that.
func keyOf(files []rootfs.ModuleFile) string {
	identities := make([]string, len(files))
	parallel.For(len(files), func(i int) { identities[i] = cache.FileIdentity(files[i].Host) })
	if len(files) == 0 || slices.Contains(identities, "") {
		return ""
	}
	return cache.Hash(fmt.Append(nil, exportsVersion, strings.Join(identities, "\x00")))
}

// sample returns one of the kernel's own modules, or nil. It takes the first that a
// descent meets, and checks that it belongs there.
func (t *Tree) sample(release string) *ko.Module {
	var sample *ko.Module
	tries := 8
	_ = filepath.WalkDir(t.root.Find(t.dir+"/"+ownFolder), func(host string, entry os.DirEntry, err error) error {
		if _, ok := ko.Name(host); err != nil || !ok || !entry.Type().IsRegular() {
			return nil
		}
		m, err := new(ko.Reader).Read(host, host, true, nil)
		if err == nil && m.Damage == nil && m.Marks.InTree && m.Release() == release {
			sample = m
		}
		tries--
		if sample != nil || tries == 0 {
			return filepath.SkipAll
		}
		return nil
	})
	return sample
}
