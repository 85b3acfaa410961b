package usage

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tenon/internal/cache"
	"tenon/internal/text"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/types"
	"tenon/kmod/internal/unpack"
)

// A Record is the layouts that a module relies on, as JSON in gzip. It is all that a check
// needs of the module and of the kernel that it was built for.
type Record []byte

// recordVersion changes whenever an older tenon would misread a record, and findVersion whenever
// a module would get another.
const recordVersion, findVersion = 1, 1

type recordContent struct {
	Version int            `json:"version"`
	Layouts []types.Layout `json:"layouts"`
}

// ErrUnknown is for a module that shows too little of its types, or whose kernel does.
var ErrUnknown = errors.New("the types that the module uses are unknown")

// ErrRecord is for a record that cannot be read.
var ErrRecord = errors.New("its record of types cannot be read")

// Recorded returns the record that a module has with it, or nil.
func Recorded(m *ko.Module) Record {
	if data := m.Contents.Bytes(m.Contents.Section(ko.UsageSection)); len(data) > 0 {
		return data
	}
	return m.Usage
}

// Make finds the record of a module, given the kernel that it was built for. Bound names the
// imports that it is to have by address, which no CRC covers.
func Make(m *ko.Module, builtFor *kernel.Kernel, bound []string) (Record, error) {
	if _, err := builtFor.Types(); err != nil {
		return nil, err
	}
	layouts, ok := find(m, providers(m, builtFor), builtFor.TypesWith, bound)
	if !ok {
		return nil, ErrUnknown
	}
	content, err := json.Marshal(recordContent{recordVersion, layouts})
	if err != nil {
		return nil, err
	}
	return unpack.Pack(unpack.Gzip, content)
}

// For returns a module's record, or else makes it through the cache. It returns nil if that
// cannot be done, as when builtFor is nil.
func For(m *ko.Module, builtFor *kernel.Kernel, bound []string) Record {
	record := Recorded(m)
	if record == nil && builtFor != nil {
		record, _ = cached(builtFor, m.Contents.Data, fmt.Sprint("find", findVersion, bound), func() ([]byte, error) {
			return Make(m, builtFor, bound)
		})
	}
	return record
}

func cached(k *kernel.Kernel, input []byte, how string, derive func() ([]byte, error)) ([]byte, error) {
	key, err := k.TypesKey()
	if err != nil {
		return nil, err
	}
	name := sha256.Sum256(fmt.Append(nil, key, how, sha256.Sum256(input)))
	return cache.Get("layouts", fmt.Sprintf("%x", name), derive)
}

// providers returns the types of vmlinux, then those of the modules that a module imports from.
func providers(m *ko.Module, k *kernel.Kernel) []*types.Set {
	owners := slices.Clone(m.Depends)
	for _, wanted := range m.Imports {
		if found, _ := k.Find(kernel.Query{Symbol: wanted.Name, Likely: m.Depends}); found.Export != nil {
			owners = append(owners, found.Owner)
		}
	}
	slices.Sort(owners)
	sets := []*types.Set{k.TypesOf("")}
	for _, owner := range slices.Compact(owners) {
		if set := k.TypesOf(owner); set != nil && set != sets[0] {
			sets = append(sets, set)
		}
	}
	return sets
}

// A Change is a type that is not as a module relies on it.
type Change struct {
	Type  string       `json:"type"`
	Moves []types.Move `json:"members"`
}

func (c Change) String() string {
	return text.Printable(c.Type + " changed: " + types.List(c.Moves, 3))
}

// IsAmong reports whether some names have the type's, with or without its keyword.
func (c Change) IsAmong(names []string) bool {
	_, tag, _ := strings.Cut(c.Type, " ")
	return slices.Contains(names, c.Type) || tag != "" && slices.Contains(names, strings.Trim(tag, "{}"))
}

// Compare returns what has changed in a kernel, whose types typesOf gives by their owner.
func (r Record) Compare(typesOf func(owner string) *types.Set) (changes []Change, err error) {
	var content recordContent
	data, err := unpack.Bytes(ko.UsageSection, r, new(bytes.Buffer))
	if err == nil {
		err = json.Unmarshal(data, &content)
	}
	switch {
	case content.Version > recordVersion:
		return nil, fmt.Errorf("%w: it has format %d; use a newer tenon", ErrRecord, content.Version)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrRecord, err)
	case typesOf("") == nil:
		return nil, fmt.Errorf("BTF is %w", kernel.ErrUnavailable)
	}
	for _, l := range content.Layouts {
		candidates := typesOf("").Own()[l.Type]
		if set := typesOf(l.Owner); set != nil && set.Own()[l.Type] != nil {
			candidates = set.Own()[l.Type]
		}
		moves := l.Moves(candidates)
		if last := len(changes) - 1; last >= 0 && changes[last].Type == l.Type {
			isNew := func(m types.Move) bool { return !slices.Contains(changes[last].Moves, m) }
			changes[last].Moves = append(changes[last].Moves, filter(moves, isNew)...)
		} else if len(moves) > 0 {
			changes = append(changes, Change{l.Type, moves})
		}
	}
	return changes, nil
}

// CompareCached is Compare through the cache.
func (r Record) CompareCached(k *kernel.Kernel) (changes []Change, err error) {
	data, err := cached(k, r, "compare-v1", func() ([]byte, error) {
		changes, err := r.Compare(k.TypesOf)
		if err != nil {
			return nil, err
		}
		return json.Marshal(changes)
	})
	if err != nil {
		return nil, err
	}
	return changes, json.Unmarshal(data, &changes)
}
