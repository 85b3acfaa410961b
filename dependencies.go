package tenon

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tenon/internal/native"
	"tenon/internal/native/syslib"
	"tenon/internal/text"
)

// addDependencies loads what the added modules say that they need, and so on.
func (t *load) addDependencies() error {
	for i := 0; i < len(t.added); i++ {
		m := t.added[i]
		for _, id := range m.needs {
			dependency, err := t.dependency(m, id)
			if err != nil {
				return m.errorf("dependency %s: %w", text.Printable(id), err)
			}
			if dependency != nil {
				m.dependencies = append(m.dependencies, dependency)
				m.use(dependency)
			}
		}
	}
	return nil
}

// dependency returns the module for an id, or nil if the host has it.
func (t *load) dependency(m *Module, id string) (*Module, error) {
	isLibrary, fileName := m.format == sharedFormat, id+erlSuffix
	if isLibrary {
		id = path.Base(id) // a linker writes the path of a library that has no soname
		fileName = id
	}
	if id == "" || id == "." || id == ".." || strings.ContainsAny(id, `/\:`) {
		return nil, errors.New("an id must be a plain file name")
	}
	if loaded := t.find(id); loaded != nil {
		return loaded, nil
	}
	if slices.Contains(t.provided, id) || slices.Contains(t.resident, id) {
		return nil, nil
	}
	if isLibrary && syslib.IsRuntime(id) {
		return nil, m.needLibrary(id)
	}
	source, err := t.search(m, id, fileName)
	switch {
	case isLibrary && m.system != nil && errors.Is(err, fs.ErrNotExist):
		if systemErr := m.needLibrary(id); systemErr != nil {
			return nil, fmt.Errorf("%w, nor could the system load it: %s", err, text.Printable(systemErr.Error()))
		}
		return nil, nil
	case errors.Is(err, fs.ErrNotExist) && m.system == nil:
		return nil, fmt.Errorf("%w; if the host has it, say so with tenon.WithProvided", err)
	case err != nil:
		return nil, err
	case isLibrary && m.system != nil && source.onDisk() && belongsToSystem(source.name):
		return nil, m.needLibrary(syslib.Absolute(source.name))
	}
	f, err := t.open(source)
	if err != nil {
		return nil, err
	}
	if f.format == objectFormat {
		f.format = erlFormat // whatever a finder calls it
	}
	dependency := t.newModule(f)
	dependency.implicit, dependency.rPath = true, m.rPath
	if dependency.ids[0] != id {
		dependency.ids = append(dependency.ids, id)
	}
	return dependency, t.addOwnModule(dependency, f)
}

func belongsToSystem(path string) bool {
	return syslib.IsSystemFile(path) || native.IsLoaded(syslib.Absolute(path))
}

// needLibrary opens a system library for this module alone. Where there is no
// system, the host's definitions stand in for it.
func (m *Module) needLibrary(name string) error {
	if m.system == nil {
		return nil
	}
	m.system = m.system.Clone()
	return m.system.Open(name)
}

func (t *load) search(m *Module, id, fileName string) (Source, error) {
	if t.finder != nil {
		return t.finder(id)
	}
	var candidates []Source
	for _, dir := range m.runPath {
		candidates = append(candidates, m.source.in(dir, fileName))
	}
	if !m.source.inMemory {
		candidates = append(candidates, m.source.sibling(fileName))
	}
	for _, dir := range t.libraryPath {
		candidates = append(candidates, File(filepath.Join(dir, fileName)))
	}
	tried := make([]string, len(candidates))
	for i, s := range candidates {
		if s.exists() {
			return s, nil
		}
		tried[i] = text.Printable(s.name)
	}
	return Source{}, notFound(tried)
}

// notFound lists the files that were looked for.
type notFound []string

func (notFound) Is(target error) bool { return target == fs.ErrNotExist }

func (n notFound) Error() string {
	if len(n) == 0 {
		return "not loaded, and there is no folder to look in"
	}
	return "there is no " + strings.Join(n, " or ")
}
