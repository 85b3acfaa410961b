package link

import (
	"iter"

	"tenon/internal/object"
)

// Files yields the objects in the link, archive members included.
func (p *Plan) Files() iter.Seq[*object.File] {
	return func(yield func(*object.File) bool) {
		for _, o := range p.objects {
			if !yield(&o.File) {
				return
			}
		}
	}
}
