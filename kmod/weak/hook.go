package weak

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/google/renameio/v2/maybe"

	"tenon/internal/text"
	"tenon/kmod"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/internal/rootfs"
)

// An Event is a point at which a package manager or DKMS gives tenon its turn.
type Event string

// The events. All but the last two concern one kernel.
const (
	// Adding and Added come before and after DKMS builds for a new kernel, and before its
	// initramfs is made. A failed build keeps Added from coming.
	Adding Event = "adding"
	Added  Event = "added"
	// Headers comes after DKMS has built for a kernel whose headers have arrived.
	Headers Event = "headers"
	// Removing and Removed come before DKMS deletes a kernel's modules, and after.
	Removing Event = "removing"
	Removed  Event = "removed"
	// Changed comes after DKMS has installed or removed a driver.
	Changed Event = "changed"
	// Settled comes when the package manager has finished.
	Settled Event = "settled"
)

// Report is what a hook has to tell.
type Report struct {
	// Plan has been applied. It is nil if nothing has changed since a hook had nothing to do.
	Plan *Plan
	// Lacking has the drivers that a kernel will not get: all of the event's kernel, and for
	// others those that no hook has told of yet.
	Lacking []Placement
}

// hookFile is what one hook leaves for the next. A reboot discards it, along with whatever
// a verdict has taken from the running system.
const hookFile = "/run/tenon/hook.json"

type hookState struct {
	Version int `json:"version"`
	// Quiet are the events that had nothing to do in a root with this Fingerprint.
	Fingerprint string      `json:"fingerprint"`
	Quiet       []string    `json:"quiet"`
	Told        []Placement `json:"told"`
}

// Hook updates every kernel as an event calls for.
func Hook(ctx context.Context, system *kmod.Root, event Event, release string, options Options) (*Report, error) {
	root := rootfs.Root(system.Dir())
	if event == Removed {
		if _, err := RemoveKernelContext(ctx, system, release, false); err != nil {
			return nil, err
		}
	}
	held, err := lock(ctx, root)
	if err != nil {
		return nil, err
	}
	defer held.Close()
	if err := options.suit(root, event, release); err != nil {
		return nil, err
	}
	var state hookState
	_ = json.Unmarshal([]byte(root.Read(hookFile)), &state) // without it, the work is done
	told, report := state.Told, new(Report)
	if now := fingerprint(root, &options); state.Fingerprint != now {
		state.Fingerprint, state.Quiet = now, nil
	}
	tells, key := event == Added || event == Headers || event == Settled, string(event)+release
	// Settled does all that any other event does.
	if !slices.Contains(state.Quiet, key) && !slices.Contains(state.Quiet, string(Settled)) {
		if report.Plan, err = update(ctx, system, options); err != nil {
			return nil, err
		}
		// Until the package manager has finished, what other kernels lack may yet come.
		isFinal := func(p Placement) bool { return tells && (event == Settled || p.Kernel == release) }
		state.Told = append(slices.DeleteFunc(slices.Clone(told), isFinal), filter(report.Plan.lacking(), isFinal)...)
		if report.Plan.Err() == nil && fingerprint(root, &options) == state.Fingerprint {
			state.Quiet = append(state.Quiet, key)
		}
		state.save(root)
	}
	report.Lacking = filter(state.Told, func(p Placement) bool {
		isSame := func(old Placement) bool { return old.Kernel == p.Kernel && old.Module == p.Module }
		return tells && (p.Kernel == release || !slices.ContainsFunc(told, isSame))
	})
	if event == Added {
		err = unmarkLeaving(root, release)
	}
	return report, err
}

// suit sets the options for an event, and marks a kernel that is going.
func (o *Options) suit(root rootfs.Root, event Event, release string) error {
	o.event = event
	o.Initramfs.Skip = o.Initramfs.Skip || event == Adding || event == Removing || event == Changed
	switch event {
	case Adding, Added:
		if kernel.Installed(root, release) == nil {
			return errNotInstalled(root, release)
		}
		o.arriving, o.Initramfs.skipFor = release, release
	case Removing, Removed:
		return markLeaving(root, release)
	case Headers, Changed, Settled:
	default:
		return fmt.Errorf("'%s' is not an event", text.Printable(string(event)))
	}
	return nil
}

func (s *hookState) save(root rootfs.Root) {
	dir, err := root.Resolve("/run/tenon")
	if err == nil && makeFolder(dir) == nil {
		s.Version = 1
		data, _ := json.Marshal(s)
		_ = maybe.WriteFile(dir+"/hook.json", data, 0o600)
	}
}

func (p *Plan) lacking() (all []Placement) {
	for _, k := range p.Kernels {
		all = append(all, filter(k.Modules, func(p Placement) bool { return !p.State.Ready() })...)
	}
	return all
}

// Lacking returns the drivers that kernels will not get, but for those that DKMS may yet build.
func (p *Plan) Lacking() []Placement {
	return filter(p.lacking(), func(p Placement) bool { return !p.awaitsDKMS })
}

func filter[T any](all []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !keep(item) })
}
