package memory

//go:generate sh start/build.sh

import (
	"embed"

	"tenon/internal/link"
)

//go:embed start/*.o
var startObjects embed.FS

// The symbols of start/start.c.
const (
	entrySymbol = "tenon_start"
	trapSymbol  = "tenon_trap"
	stepsSymbol = "tenon_steps"        // undefined: the table of calls, which ends with a null one
	hookSymbol  = "tenon_pending_call" // undefined: a function that takes the name of a pending one
	haltSymbol  = "tenon_halt"         // the hook where the host has none
)

// addStartCode links the start code, whose trap is needed from the first module on.
// Its imports are late, since they are known only when an image is made.
func (t *Target) addStartCode() error {
	code, _ := startObjects.ReadFile("start/" + t.Arch.ID + ".o")
	config := link.Config{Arch: t.Arch, PageSize: CodeAlign, Lookup: link.AllLate}
	plan, err := link.NewPlan(config, []link.Input{{Name: "start code", Data: code}})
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
	return t.supplyStartCode(t.boot.bytes, hookSymbol, t.hook())
}

// hook returns the function that is told of a call to a pending one.
func (t *Target) hook() uint64 {
	if addr, ok := t.defined(hookSymbol); ok {
		return addr
	}
	return t.bootSymbol(haltSymbol)
}

func (t *Target) bootSymbol(name string) uint64 {
	s, _ := t.boot.image.Symbols.Lookup(name)
	return s.Addr
}

// Trap returns where a call to a pending function leads.
func (t *Target) Trap() uint64 { return t.bootSymbol(trapSymbol) }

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
