package kmod

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"tenon/internal/parallel"
	"tenon/internal/text"
)

// ownFolder holds the modules that came with a kernel. All others are add-ons.
const ownFolder = "kernel"

// moduleTree is a kernel's folder under lib/modules. It opens only the modules
// that a question leads to.
type moduleTree struct {
	root   *Root
	dir    string // in the root
	host   string
	hasOwn bool

	owners     func() map[string]string // by symbol, from modules.symbols; nil without it
	indexed    func() map[string]string // relative paths by name, from modules.dep
	own        func() map[string]ModuleFile
	addOns     func() (*addOns, error)
	allExports func() (*exportTable, error) // of its own modules
	opened     sync.Map                     // of *openedModule, by relative path
}

// addOns are the modules outside ownFolder, the best rank first.
type addOns struct {
	order  *SearchOrder
	all    []addOn
	byName map[string][]addOn
}

type addOn struct {
	ModuleFile // with a relative Path
	name       string
	rank       int
}

type openedModule struct {
	once sync.Once
	*Module
	exports *exportTable
	err     error
}

func (k *Kernel) addModules(r *Root, dir string) {
	host := r.find(dir)
	if host == "" {
		return
	}
	t := &moduleTree{root: r, dir: dir, host: host, hasOwn: r.find(dir+"/"+ownFolder) != ""}
	t.owners = sync.OnceValue(t.readOwners)
	t.indexed = sync.OnceValue(t.readIndex)
	t.own = sync.OnceValue(t.listOwn)
	t.addOns = sync.OnceValues(func() (*addOns, error) { return t.listAddOns(k.Release) })
	t.allExports = sync.OnceValues(t.readAllExports)
	k.tree = t
}

// readOwners and readIndex only spare a search, so they give up on any trouble.
func (t *moduleTree) readOwners() map[string]string {
	content, _ := t.root.source(t.dir + "/modules.symbols").text()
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

func (t *moduleTree) readIndex() map[string]string {
	content, _ := t.root.source(t.dir + "/modules.dep").text()
	paths := make(map[string]string, len(content)/128)
	for _, line := range text.Lines(content) {
		relative, _, _ := strings.Cut(line, ":")
		name, _ := ModuleName(relative)
		paths[name] = relative
	}
	return paths
}

func (t *moduleTree) listOwn() map[string]ModuleFile {
	files := map[string]ModuleFile{}
	if t.hasOwn {
		for _, file := range t.root.walk(nil, ownFolder, t.root.find(t.dir+"/"+ownFolder)) {
			name, _ := ModuleName(file.Path)
			file.Path = filepath.ToSlash(file.Path)
			files[name] = file
		}
	}
	return files
}

func (t *moduleTree) listAddOns(release string) (*addOns, error) {
	entries, err := os.ReadDir(t.host)
	if err != nil {
		return nil, err
	}
	var files []ModuleFile
	for _, entry := range entries {
		if name := entry.Name(); name != ownFolder && name != "build" && name != "source" {
			files = t.root.visit(files, "", withSeparator(t.host), entry)
		}
	}
	list := &addOns{byName: map[string][]addOn{}}
	if len(files) == 0 {
		return list, nil
	}
	if list.order, err = t.root.SearchOrder(release); err != nil {
		return nil, err
	}
	for _, file := range files {
		file.Path = filepath.ToSlash(file.Path)
		name, _ := ModuleName(file.Path)
		if rank, searched := list.order.Rank(file.Path); searched && file.Err == nil && exists(file.Host) {
			list.all = append(list.all, addOn{file, name, rank})
		}
	}
	slices.SortStableFunc(list.all, func(a, b addOn) int { return cmp.Compare(a.rank, b.rank) })
	for _, a := range list.all {
		list.byName[a.name] = append(list.byName[a.name], a)
	}
	return list, nil
}

// ownFile returns the file of the kernel's own module of a name.
func (t *moduleTree) ownFile(name string) (ModuleFile, bool) {
	if relative := t.indexed()[name]; strings.HasPrefix(relative, ownFolder+"/") {
		return ModuleFile{Path: relative}, true
	}
	file, ok := t.own()[name]
	return file, ok
}

// addOnFor returns the add-on that depmod would pick for a name, if it would pick one.
func (t *moduleTree) addOnFor(list *addOns, name string, ignored []string) (best addOn, ok bool) {
	for _, a := range list.byName[name] {
		// Between equals, only depmod's last run tells.
		if !isIgnored(a.Path, ignored) && (!ok || a.rank == best.rank && t.indexed()[name] == a.Path) {
			best, ok = a, true
		}
	}
	if !ok {
		return best, false
	}
	own, present := t.ownFile(name)
	rank, searched := list.order.Rank(own.Path)
	return best, !present || !searched || best.rank < rank || best.rank == rank && t.indexed()[name] == best.Path
}

func isIgnored(relative string, ignored []string) bool {
	top, _, _ := strings.Cut(relative, "/")
	return slices.Contains(ignored, top) || slices.Contains(ignored, relative)
}

// open reads a module, once. Only an add-on keeps its contents, to be judged later.
func (t *moduleTree) open(r *reader, file ModuleFile) *openedModule {
	entry, ok := t.opened.Load(file.Path)
	if !ok {
		entry, _ = t.opened.LoadOrStore(file.Path, new(openedModule))
	}
	o := entry.(*openedModule)
	o.once.Do(func() {
		if file.Host == "" && file.Err == nil {
			file.Host, file.Err = t.root.Resolve(t.dir + "/" + file.Path)
		}
		switch {
		case file.Err != nil:
			o.err = file.Err
		case !strings.HasPrefix(file.Path, ownFolder+"/"):
			o.Module, o.err = OpenModule(file.Host)
		default:
			if o.Module, o.err = cmp.Or(r, new(reader)).read(file.Host, file.Host, true, nil); o.err == nil {
				o.err = o.damage
			}
		}
		if o.exports = new(exportTable); o.err == nil {
			o.exports = newExportTable(o.Exports, false)
		}
	})
	return o
}

func (t *moduleTree) openAll(files []ModuleFile) []*openedModule {
	opened := make([]*openedModule, len(files))
	parallel.ForWith(len(files), func(r *reader, i int) { opened[i] = t.open(r, files[i]) })
	return opened
}

func (t *moduleTree) readAllExports() (*exportTable, error) {
	files := slices.SortedFunc(maps.Values(t.own()), func(a, b ModuleFile) int { return cmp.Compare(a.Path, b.Path) })
	var rows []Export
	var err error
	for _, o := range t.openAll(files) {
		if err = cmp.Or(err, o.err); o.err == nil {
			rows = append(rows, o.Exports...)
		}
	}
	return newExportTable(rows, false), err
}

// sample returns one of the kernel's own modules, or nil. It takes the first that a
// descent meets, and checks that it belongs there.
func (t *moduleTree) sample(release string) *Module {
	var sample *Module
	tries := 8
	_ = filepath.WalkDir(t.root.find(t.dir+"/"+ownFolder), func(host string, entry os.DirEntry, err error) error {
		if _, ok := ModuleName(host); err != nil || !ok || !entry.Type().IsRegular() {
			return nil
		}
		if m, err := new(reader).read(host, host, true, nil); err == nil && m.damage == nil && m.marks.inTree && m.Release() == release {
			sample = m
		}
		if tries--; sample != nil || tries == 0 {
			return filepath.SkipAll
		}
		return nil
	})
	return sample
}
