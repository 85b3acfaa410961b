package kernel

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"tenon/internal/cache"
	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/rootfs"
	"tenon/kmod/internal/unpack"
)

// A pack is a .deb or .rpm with some of a kernel's files. It is unpacked only as far as a question
// takes, and all that it yields is cached by its SHA-256: a listing, each useful file as it is, and
// the exports, BTF and dependencies of its modules.
type pack struct {
	name, host, hash string
	listing
	// eager is set if its modules will be asked for, so that one pass had better serve for all.
	eager bool

	mu       sync.Mutex
	unstored map[string][]byte // the entries that the cache would not take
	damage   error
}

// A listing is what a package says of itself.
type listing struct {
	Version, Architecture string
	Releases              []string // that its paths name
	Files                 []string // those that match usefulFile
	Modules               []string // by name, sorted
	Sample                string   // the path of one of them
}

// pattern compiles an expression when it is first needed, as most runs never do.
func pattern(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

// usefulFile matches the files that describe a kernel. Those in the folder of modules are all kept.
var usefulFile = pattern(`(^|/)(boot/(vmlinu[xz]|Image|symvers|config|System\.map)(-[^/]*|\.[a-z]+)?` +
	`|lib/modules/[^/]+/[^/]+|Module\.symvers|\.config|System\.map|uts(release|version)\.h)$`)

var releaseInPath = pattern(`(?:^|/)(?:lib/modules/([^/]+)/|src/(?:linux-headers-|kernels/)([^/]+)/` +
	`|boot/(?:vmlinu[xz]|Image|config)-([^/]+?)(?:\.gz|\.xz)?$)`)

// The entries that are not files, whose names cannot start like these.
const listingEntry, exportsEntry, typesEntry, dependsEntry = "/listing", "/exports", "/types", "/depends"

// packVersion changes whenever an entry's format or meaning does. The patterns count by themselves.
const packVersion = 1

func (p *pack) key(entry string) string {
	return cache.Hash(fmt.Appendln(nil, p.hash, entry, packVersion, exportsVersion, usefulFile(), releaseInPath()))
}

func openPack(name, host string) (*pack, error) {
	hash, err := cache.HashFile(host)
	if err != nil {
		return nil, err
	}
	p := &pack{name: name, host: host, hash: hash, unstored: map[string][]byte{}}
	data, err := p.entry(listingEntry)
	if err != nil {
		return nil, err
	}
	return p, json.Unmarshal(data, &p.listing)
}

func (p *pack) file(name string) *rootfs.File {
	return &rootfs.File{Name: p.name + "(" + name + ")", Load: func() ([]byte, error) { return p.entry(name) }}
}

// entry returns one entry, and stores all others that turn up on the way to it.
func (p *pack) entry(name string) ([]byte, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if data, ok := p.unstored[name]; ok || p.damage != nil {
		return data, p.damage
	}
	if data, ok := cache.Load("packages", p.key(name)); ok {
		return data, nil
	}
	var entries map[string][]byte
	err := object.WithFile(p.host, func(data []byte) error {
		opened, err := unpack.OpenPackage(p.name, data)
		if err == nil {
			entries, err = p.read(opened, name)
		}
		return err
	})
	// A new package must not be filed under the hash of the one that it replaced.
	if hash, _ := cache.HashFile(p.host); err == nil && hash != p.hash {
		err = object.ErrChanged
	}
	if err != nil {
		p.damage = text.ErrorIn(p.name, "%w", err)
		return nil, p.damage
	}
	for entry, data := range entries {
		if !cache.Store("packages", p.key(entry), data) {
			p.unstored[entry] = data
		}
	}
	return entries[name], nil
}

func (p *pack) read(opened *unpack.Package, entry string) (map[string][]byte, error) {
	switch {
	case entry == listingEntry:
		data, err := list(opened)
		return map[string][]byte{entry: data}, err
	case strings.HasPrefix(entry, "/") || p.eager:
		return p.readAll(opened, true)
	}
	if files := opened.Glean(entry, p.keeps); files[entry] != nil {
		return files, nil
	}
	return p.readAll(opened, false)
}

func (p *pack) keeps(name string) bool { return name == p.Sample || slices.Contains(p.Files, name) }

func list(opened *unpack.Package) ([]byte, error) {
	files, err := opened.Files()
	if err != nil {
		return nil, err
	}
	l := listing{Version: opened.Version, Architecture: opened.Architecture}
	releases := map[string]bool{}
	for _, file := range files {
		switch name, isModule := ko.Name(file); {
		case isModule:
			l.Modules = append(l.Modules, name)
			l.Sample = file
		case usefulFile().MatchString(file):
			l.Files = append(l.Files, file)
		default:
			continue
		}
		// Red Hat's stable ABI lists lie beside the folders of modules.
		match := releaseInPath().FindStringSubmatch(file)
		if match != nil && !strings.HasPrefix(match[1], "kabi-") {
			releases[cmp.Or(match[1:]...)] = true
		}
	}
	slices.Sort(l.Modules)
	l.Releases = slices.Sorted(maps.Keys(releases))
	return json.Marshal(l)
}

func (p *pack) readAll(opened *unpack.Package, withModules bool) (map[string][]byte, error) {
	entries := map[string][]byte{p.Sample: {}}
	for _, name := range p.Files {
		entries[name] = []byte{} // a link is listed, and has no content
	}
	var (
		reader         ko.Reader
		buffer         bytes.Buffer
		exports        []ko.Export
		types, depends []byte
	)
	err := opened.Walk(func(name string, content io.Reader) error {
		_, isModule := ko.Name(name)
		isModule = isModule && withModules
		if !isModule && !p.keeps(name) {
			return nil
		}
		if err := unpack.ReadLimited(content, &buffer); err != nil {
			return text.ErrorIn(name, "%w", err)
		}
		if p.keeps(name) {
			entries[name] = bytes.Clone(buffer.Bytes())
		}
		if !isModule {
			return nil
		}
		m, err := reader.Parse(name, buffer.Bytes())
		if err != nil {
			return err
		}
		exports = append(exports, m.Exports...)
		types = appendField(appendField(types, m.Name), object.View(reader.Contents().SplitBTF()))
		depends = appendField(appendField(depends, m.Name), strings.Join(m.Depends, " "))
		return m.Damage
	})
	if withModules {
		entries[exportsEntry], entries[typesEntry], entries[dependsEntry] = encodeExports(exports), types, depends
	}
	return entries, err
}

// isDebug reports whether the package has the unstripped copies of another's files.
func (p *pack) isDebug() bool {
	isCopy := func(file string) bool { return strings.HasPrefix(file, rootfs.DebugFolder) }
	return isCopy(p.Sample) || slices.ContainsFunc(p.Files, isCopy)
}

// addTo gives a kernel those of the package's files that it lacks.
func (p *pack) addTo(s *sources) {
	for _, name := range p.Files {
		if slot := s.slotFor(name); slot != nil && *slot == nil {
			*slot = p.file(name)
		}
	}
}

func (p *pack) sources() (s sources) {
	p.addTo(&s)
	return s
}

// slotFor returns where a useful file belongs, or nil.
func (s *sources) slotFor(name string) **rootfs.File {
	dir, base := path.Split(name)
	if strings.HasSuffix(dir, "boot/") {
		base, _, _ = strings.Cut(base, "-") // there a name ends in the release
	}
	is := func(names ...string) bool {
		return slices.ContainsFunc(names, func(n string) bool { return slices.Contains(packedNames(n), base) })
	}
	switch {
	case is("vmlinuz", "vmlinux", "Image", "vmlinuz.efi", "vmlinuz-virt.efi"):
		return &s.image
	case is("symvers", "Module.symvers"):
		return &s.symvers
	case is("config", ".config"):
		return &s.config
	case is("System.map"):
		return &s.systemMap
	case is("utsrelease.h"):
		return &s.utsRelease
	case is("utsversion.h"):
		return &s.utsVersion
	case is("modules.builtin.modinfo"):
		return &s.builtIn
	case is("modules.builtin"):
		return &s.builtInPaths
	}
	return nil
}
