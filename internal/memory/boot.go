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

// The symbols of start/finish.c.
const (
	finishSymbol     = "tenon_finish"
	copySymbol       = "tenon_copy"
	finalisersSymbol = "tenon_finalisers" // undefined: functions, up to a null one
)

// planOwnCode lays out one of the objects in start/. Its imports are late, since they are
// known only when an image is made.
func (t *Target) planOwnCode(name string) (*link.Plan, error) {
	code, _ := startObjects.ReadFile("start/" + name + ".o")
	config := link.Config{Arch: t.Arch, PageSize: CodeAlign, Lookup: link.AllLate}
	plan, err := link.NewPlan(config, []link.Input{{Name: "start code", Data: code, Neutral: true}})
	if err != nil {
		return nil, err
	}
	// Its slots share the code's page: they are filled here, not on the machine.
	plan.Segments, plan.DataAlign = []link.Segment{{Size: plan.Size, Access: link.Execute}}, 0
	return plan, nil
}

// addStartCode links the start code, whose trap is needed from the first module on.
func (t *Target) addStartCode() error {
	plan, err := t.planOwnCode(t.Arch.ID)
	if err != nil {
		return err
	}
	if t.boot, err = t.allocate(plan.Extent, 0); err != nil {
		return err
	}
	t.bootID = t.Arch.ID
	if t.boot.image, err = plan.Apply(t.boot.bytes, t.boot.addr, nil); err != nil {
		return err
	}
	return t.boot.supply(t.boot.bytes, hookSymbol, t.hook())
}

// finishCode links the second entry for the room behind the start code, or if that is too
// little for the end. It takes no memory from later modules.
func (t *Target) finishCode() (*Region, error) {
	plan, err := t.planOwnCode("finish-" + t.Arch.ID)
	if err != nil {
		return nil, err
	}
	r := &Region{target: t, addr: t.boot.end(), bytes: make([]byte, plan.Size), extent: plan.Extent}
	for _, other := range t.regions {
		if other.end() > r.addr && other.addr < r.end() {
			r.addr = t.nextPage(t.regions[len(t.regions)-1].end())
		}
	}
	r.image, err = plan.Apply(r.bytes, r.addr, nil)
	return r, err
}

// hook returns the function that is told of a call to a pending one.
func (t *Target) hook() uint64 {
	if addr, ok := t.Defined(hookSymbol); ok {
		return addr
	}
	return t.boot.symbol(haltSymbol)
}

func (r *Region) symbol(name string) uint64 {
	s, _ := r.image.Symbols.Lookup(name)
	return s.Addr
}

// Trap returns where a call to a pending function leads.
func (t *Target) Trap() uint64 { return t.boot.symbol(trapSymbol) }

// supply fills in an import of tenon's own code, in the region's bytes or a copy.
func (r *Region) supply(code []byte, name string, addr uint64) error {
	for _, late := range r.image.Late {
		for _, site := range late.Sites {
			if late.Name != name {
				break
			}
			if err := site.Patch(r.target.Arch, code[site.Addr-r.addr:], addr); err != nil {
				return err
			}
		}
	}
	return nil
}
