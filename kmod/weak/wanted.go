package weak

import (
	"os"
	"slices"
	"strings"

	"tenon/internal/text"
	"tenon/kmod/internal/dkms"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/internal/rootfs"
)

// A want is a sign that the machine should have a driver, other than a source to carry.
type want struct {
	name, reason string
	source       *source      // one that is missing
	driver       *dkms.Driver // one that is registered
}

func (all *sources) wanted(options *Options) (wants []want) {
	for _, s := range all.missing {
		wants = append(wants, want{name: s.name, reason: text.Printablef("%s is missing", s.inRoot), source: s})
	}
	for _, d := range all.drivers {
		reason := text.Printablef("DKMS has not installed %s for this kernel", d.ID)
		for _, name := range all.namesOf(d) {
			wants = append(wants, want{name: name, reason: reason, driver: d})
		}
	}
	if options.describing {
		for _, name := range loadedDrivers(all.root) {
			// The name in a module need not be that of its file.
			if !slices.ContainsFunc(all.usable, func(s *source) bool { return s.Name == name }) {
				wants = append(wants, want{name: name, reason: "it is loaded now, but is not installed"})
			}
		}
	}
	return wants
}

// namesOf prefers what a driver has built to what its dkms.conf, a program, seems to say.
func (all *sources) namesOf(d *dkms.Driver) (names []string) {
	for _, b := range d.Builds {
		names = append(names, b.Name)
	}
	for _, s := range all.usable {
		if s.DKMS == d.ID {
			names = append(names, s.name)
		}
	}
	if names == nil {
		return d.DeclaredNames(all.root)
	}
	return names
}

// loadedDrivers returns the out-of-tree modules of the running kernel, if the root is its system.
func loadedDrivers(root rootfs.Root) (names []string) {
	if !root.Has(root.ModulesDir(root.Running())) && !isInitsRoot(root) {
		return nil // it is a chroot
	}
	for _, line := range text.Lines(root.Read("/proc/modules")) {
		name, _, _ := strings.Cut(line, " ")
		if _, taints, _ := strings.Cut(line, " ("); strings.Contains(taints, "O") {
			names = append(names, name)
		}
	}
	return names
}

func isInitsRoot(root rootfs.Root) bool {
	ours, errOurs := os.Stat(string(root))
	inits, errInits := os.Stat(string(root) + "/proc/1/root")
	return errOurs == nil && errInits == nil && os.SameFile(ours, inits)
}

// placeWanted adds the placements of wanted drivers that have none yet.
func (k *KernelPlan) placeWanted(wants []want, placed map[string]Placement, ignored []string) error {
	for _, w := range wants {
		if placed[w.name].State != "" {
			continue
		}
		picked, err := kernel.Of(k.folder.kernel).Pick(w.name, ignored)
		if err != nil {
			return err
		}
		p := Placement{State: Missing, Reason: w.reason}
		switch {
		case picked != "" && k.folder.isOutOfTree(picked):
			p = k.folder.built(picked)
		case w.driver != nil:
			p = k.adviseDKMS(p, w.driver.ID)
		case w.source != nil:
			p.Source = w.source.inRoot
			p.Advice = "Put it back, then run: " + k.updateCommand() + "; or to do without it: " +
				removeCommand(p.Source)
		default:
			p = k.adviseRebuild(p, nil)
			p.Advice += "; or to do without it: rmmod " + quoted(w.name)
		}
		placed[w.name] = p
	}
	return nil
}

func (f *folder) isOutOfTree(relative string) bool {
	m, err := f.open(f.inRoot + "/" + relative)
	return err == nil && m.Info("intree") == nil
}
