package native

//go:generate sh support/build.sh

import (
	"embed"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"unsafe"

	"tenon/internal/link"
	"tenon/internal/native/host"
	"tenon/internal/object"
)

//go:embed support/*.a
var embedded embed.FS

// supplies maps each symbol of an archive to the member that defines it.
type supplies struct {
	archive *object.Archive
	members map[string]uint64
}

func newSupplies(name string, data []byte) (*supplies, error) {
	a, err := object.ParseArchive(name, data)
	if err != nil {
		return nil, err
	}
	s := &supplies{a, map[string]uint64{}}
	return s, a.Definitions(func(name string, member uint64) { s.members[name] = member })
}

func (s *supplies) find(name string) (link.Import, bool) {
	if s == nil {
		return link.Import{}, false
	}
	offset, ok := s.members[name]
	if !ok {
		return link.Import{}, false
	}
	m, err := s.archive.MemberAt(offset)
	return link.Import{Origin: link.Supplied, Supply: &link.Input{Name: s.archive.Path(m), Data: m.Data}}, err == nil
}

// builtin has the functions that the C library leaves to each program's link.
var builtin = sync.OnceValue(func() *supplies {
	data, _ := embedded.ReadFile("support/" + runtime.GOARCH + ".a")
	s, _ := newSupplies("tenon", data)
	return s
})

func supplyBuiltin(name string) (link.Import, bool) { return builtin().find(name) }

// StartCode returns the built-in object that defines a symbol, for a program's link.
func StartCode(symbol string) link.Input {
	member, _ := supplyBuiltin(symbol)
	member.Supply.OnDemand = true
	return *member.Supply
}

// ImageCode returns the built-in objects that start a prelinked image, on any port.
func ImageCode(goarch string) (objects []link.Input) {
	data, _ := embedded.ReadFile("support/" + goarch + ".a")
	s, _ := newSupplies("tenon", data)
	for _, symbol := range []string{"tenon_start_image", "tenon_watch_crashes"} {
		member, _ := s.find(symbol)
		objects = append(objects, *member.Supply)
	}
	return objects
}

// compilerArchives has the rarer helpers, if a C compiler is installed.
var compilerArchives = sync.OnceValue(func() (archives []*supplies) {
	machine := strings.TrimSuffix(host.Arch.Triplet, "linux-gnu") + "*"
	for _, pattern := range []string{
		"/usr/lib/gcc*/" + machine + "/*/libgcc.a",
		"/usr/lib/" + host.Arch.Triplet + "/libc_nonshared.a",
		"/usr/lib64/libc_nonshared.a",
	} {
		if paths, _ := filepath.Glob(pattern); len(paths) > 0 {
			path := paths[len(paths)-1]
			data, _ := os.ReadFile(path)
			if s, err := newSupplies(path, data); err == nil {
				archives = append(archives, s)
			}
		}
	}
	return archives
})

func supplyFromCompiler(name string) link.Import {
	for _, s := range compilerArchives() {
		if found, ok := s.find(name); ok {
			return found
		}
	}
	return link.Import{}
}

// supportFiles has the symbols of each built-in object that has been loaded, by its entry.
var supportFiles sync.Map

// support is loadSupport, once for each entry.
func support(entry string) (*link.Table, error) {
	code, ok := supportFiles.Load(entry)
	if !ok {
		loaded, err := loadSupport(entry)
		if err != nil {
			return nil, err
		}
		code, _ = supportFiles.LoadOrStore(entry, loaded)
	}
	return code.(*link.Table), nil
}

// loadSupport links the built-in object that defines a symbol, on its own and for
// the life of the process.
func loadSupport(symbol string) (*link.Table, error) {
	member, ok := supplyBuiltin(symbol)
	if !ok {
		return nil, fmt.Errorf("%s is not available on %s", symbol, host.Arch.Name)
	}
	system := &Libraries{Permanent: true}
	config := link.Config{Arch: host.Arch, PageSize: host.PageSize, ConstantsWithCode: true}
	config.Lookup = func(r link.Request) (link.Import, error) {
		if r.Name == "tenon_watch" {
			return link.Import{Origin: link.Bound, Addr: uint64(uintptr(unsafe.Pointer(&crashes)))}, nil
		}
		return system.Lookup(r)
	}
	plan, err := link.NewPlan(config, []link.Input{*member.Supply})
	if err != nil {
		return nil, err
	}
	region, err := Reserve(plan.Extent, 0, 0)
	if err != nil {
		return nil, err
	}
	image, err := plan.Apply(region.Bytes(), region.Addr(), nil)
	if err == nil {
		err = region.seal(image)
	}
	if err != nil {
		region.Release(false)
		return nil, err
	}
	if debuggerSeesModules() {
		region.ShowToDebugger(plan.DebugFiles(region.Addr()))
	}
	return image.Symbols, nil
}

func supportFunc(table *link.Table, name string) uintptr {
	f, _ := table.Lookup(name)
	return uintptr(f.Addr)
}
