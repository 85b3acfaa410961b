package weak

import (
	"crypto/sha256"
	"fmt"

	"tenon/internal/object"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/usage"
	"tenon/kmod/relink"
)

// keepUsage gives a source the record of the types that it uses, and has the kernel keep that, so
// that it is judged the same once the kernel that it was built for has gone.
func (k *KernelPlan) keepUsage(s *source, all *sources) {
	name := fmt.Sprintf("%s-%.8x.types", s.name, sha256.Sum256(s.Bytes()))
	file := ko.Of(s.Module)
	s.usage.Do(func() {
		if !file.HasUsage {
			file.Attach(all.findUsage(s, name))
		}
	})
	if file.Usage != nil {
		k.spares[name] = spare{data: file.Usage}
	}
}

// findUsage takes a record that was kept first, since another build may have taken the release's name.
func (all *sources) findUsage(s *source, keptName string) usage.Record {
	var builtFor *kernel.Kernel
	for _, f := range all.folders {
		if kept, _ := object.ReadFile(f.join(keptFolder, keptName)); len(kept) > 0 {
			return kept
		}
		if f.kernel != nil && f.release == s.Release() {
			builtFor = kernel.Of(f.kernel)
		}
	}
	var bound []string
	for i := 0; s.prepared != nil && i < len(s.prepared.Symbols); i++ {
		if symbol := s.prepared.Symbols[i]; symbol.State != relink.Linked {
			bound = append(bound, symbol.Name)
		}
	}
	return usage.For(ko.Of(s.Module), builtFor, bound)
}
