package kernel

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"tenon/internal/cache"
	"tenon/internal/object"
	"tenon/internal/parallel"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/types"
)

// BTF returns the kernel's .BTF section, which describes its types.
func (k *Kernel) BTF() ([]byte, error) {
	data, err := k.Derive("btf", func(f *object.File) ([]byte, error) {
		return bytes.Clone(f.Bytes(f.Section(".BTF"))), nil
	})
	if err == nil && len(data) == 0 {
		err = k.Lacks("BTF")
	}
	return data, err
}

func (k *Kernel) readRawTypes() (*types.Table, error) {
	data, err := k.BTF()
	if err != nil {
		return nil, err
	}
	return types.Parse(data, nil)
}

func (k *Kernel) readTypes() (*types.Set, error) {
	data, err := k.BTF()
	if err != nil {
		return nil, err
	}
	return types.Load(data, "", nil)
}

// TypesOf returns the types of vmlinux or of one of the kernel's own modules, or nil if they
// cannot be had.
func (k *Kernel) TypesOf(owner string) *types.Set {
	if owner == "" || owner == ko.Vmlinux {
		set, _ := k.Types()
		return set
	}
	load, _ := k.moduleTypes.LoadOrStore(owner, sync.OnceValue(func() *types.Set { return k.readModuleTypes(owner) }))
	return load.(func() *types.Set)()
}

func (k *Kernel) readModuleTypes(name string) *types.Set {
	base := k.TypesOf("")
	var data []byte
	if base != nil && k.Tree != nil {
		data = k.Tree.ownBTF(name)
	} else if base != nil {
		data = k.packagedBTF()[name]
	}
	if base == nil || len(data) == 0 {
		return nil
	}
	set, _ := types.Load(data, name, base)
	return set
}

// readers keep their buffers, each of which grows to the size of the largest module that it has read.
var readers = sync.Pool{New: func() any { return new(ko.Reader) }}

func (t *Tree) ownBTF(name string) (data []byte) {
	reader := readers.Get().(*ko.Reader)
	defer readers.Put(reader)
	file, ok := t.OwnFile(name)
	host, err := t.root.Resolve(t.dir + "/" + file.Path)
	if ok && err == nil {
		_, _ = reader.Read(host, host, true, func(_ *ko.Module, c *ko.Contents) { data = c.SplitBTF() })
	}
	return data
}

// ownModules returns the names of the modules that came with the kernel, sorted.
func (k *Kernel) ownModules() []string {
	if k.Tree != nil {
		return slices.Sorted(maps.Keys(k.Tree.own()))
	}
	return slices.Sorted(maps.Keys(k.packagedBTF()))
}

// TypesKey changes whenever the kernel's types may have, as when a module is added or replaced.
func (k *Kernel) TypesKey() (string, error) {
	image, err := k.Image()
	if err != nil {
		return "", err
	}
	hash, err := image.Hash()
	if k.Tree != nil {
		return cache.Hash([]byte(hash + k.Tree.stamp())), err
	}
	for _, p := range k.packages {
		if len(p.Modules) > 0 && err == nil {
			// Nothing may be filed under the key of a package whose modules cannot be read.
			_, err = p.entry(exportsEntry)
			hash = cache.Hash([]byte(hash + p.hash))
		}
	}
	return hash, err
}

// readStamp sums up the names, sizes and times of the kernel's own modules. Unlike keyOf it always
// answers, and is the same for a copy of the tree.
func (t *Tree) readStamp() string {
	var files []string
	for _, file := range t.indexed() { // that spares a walk
		if strings.HasPrefix(file, ownFolder+"/") {
			files = append(files, file)
		}
	}
	if files == nil {
		for _, file := range t.ownFiles() {
			files = append(files, file.Path)
		}
	}
	slices.Sort(files)
	stamps := make([][]byte, len(files))
	parallel.For(len(files), func(i int) {
		if info, err := os.Stat(t.host + "/" + files[i]); err == nil {
			stamps[i] = binary.AppendVarint([]byte(files[i]), info.Size())
			stamps[i] = binary.AppendVarint(stamps[i], info.ModTime().UnixNano())
		}
	})
	return cache.Hash(bytes.Join(stamps, nil))
}

// TypesWith returns those of the first module that has a type or a symbol of some name, or nil.
// The first call for a kernel reads all its modules.
func (k *Kernel) TypesWith(name string) *types.Set {
	_, rest, found := strings.Cut(k.typeOwners(), "\n"+name+"\t")
	if !found {
		return nil
	}
	owner, _, _ := strings.Cut(rest, "\n")
	return k.TypesOf(owner)
}

func (k *Kernel) readTypeOwners() string {
	key, err := k.TypesKey()
	if err != nil {
		return ""
	}
	lines, _ := cache.Get("kernels", key+".name-owners.v1", func() ([]byte, error) {
		modules := k.ownModules()
		names := make([][]string, len(modules))
		parallel.For(len(modules), func(i int) {
			if set := k.readModuleTypes(modules[i]); set != nil {
				names[i] = set.Names()
			}
		})
		var lines []byte
		seen := map[string]bool{}
		for i, module := range modules {
			for _, name := range names[i] {
				if !seen[name] {
					seen[name] = true
					lines = fmt.Appendf(lines, "\n%s\t%s", name, module)
				}
			}
		}
		return lines, nil
	})
	return string(lines)
}
