package flat

import (
	"path/filepath"

	"tenon/internal/link"
	"tenon/internal/object"
)

// readInputs compiles the sources and maps the other files, keeping their order.
func (b *builder) readInputs(files []string) (err error) {
	b.inputs = make([]link.Input, len(files))
	var sources []*link.Input
	for i, path := range files {
		in := &b.inputs[i]
		if in.Name = path; isSource(path) {
			sources = append(sources, in)
			continue
		}
		if in.Data, err = b.open(path); err != nil {
			return err
		}
		in.Open = func(member string) ([]byte, error) {
			if dir, _ := filepath.Split(path); !filepath.IsAbs(member) {
				member = dir + member
			}
			return b.open(member)
		}
	}
	return b.compileAll(sources)
}

func (b *builder) open(path string) ([]byte, error) {
	m, err := object.Open(path)
	b.opening.Lock()
	defer b.opening.Unlock()
	b.mappings = append(b.mappings, m)
	return m.Data, err
}

func (b *builder) closeInputs() {
	for _, m := range b.mappings {
		m.Close()
	}
}
