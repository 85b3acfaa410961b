package memory

import (
	"tenon/internal/boot"
	"tenon/internal/link"
)

// addStartCode links the start code, whose trap is needed from the first module on.
// Its imports are late, since they are known only when an image is made.
func (t *Target) addStartCode() error {
	config := link.Config{Arch: t.Arch, PageSize: CodeAlign, Lookup: link.AllLate}
	plan, err := link.NewPlan(config, []link.Input{{Name: "start code", Data: boot.Object(t.Arch)}})
	if err != nil {
		return err
	}
	// Its slots share the code's page: they are filled here, not on the machine.
	plan.Segments = []link.Segment{{Size: plan.Size, Access: link.Execute}}
	if t.boot, err = t.allocate(plan.Extent, 0); err != nil {
		return err
	}
	if t.boot.image, err = plan.Apply(t.boot.bytes, t.boot.addr, nil); err != nil {
		return err
	}
	return t.supplyStartCode(t.boot.bytes, boot.Hook, t.hook())
}

// hook returns the function that is told of a call to a pending one.
func (t *Target) hook() uint64 {
	if addr, ok := t.defined(boot.Hook); ok {
		return addr
	}
	return t.bootSymbol(boot.Halt)
}

func (t *Target) bootSymbol(name string) uint64 {
	s, _ := t.boot.image.Symbols.Lookup(name)
	return s.Addr
}

// Trap returns where a call to a pending function leads.
func (t *Target) Trap() (uint64, error) { return t.bootSymbol(boot.Trap), nil }

// supplyStartCode fills in one of the start code's imports, in its bytes or a copy.
func (t *Target) supplyStartCode(code []byte, name string, addr uint64) error {
	for _, late := range t.boot.image.Late {
		for _, site := range late.Sites {
			if late.Name != name {
				break
			}
			if err := site.Patch(t.Arch, code[site.Addr-t.boot.addr:], addr); err != nil {
				return err
			}
		}
	}
	return nil
}
