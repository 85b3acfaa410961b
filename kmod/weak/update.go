package weak

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/rogpeppe/go-internal/lockedfile"

	"tenon/internal/parallel"
	"tenon/internal/text"
	"tenon/kmod"
)

// Update makes a plan and applies it, after any other update of the root has ended.
// A kernel that fails does not stop the rest: see Plan.Err.
func Update(root *kmod.Root, options Options) (*Plan, error) {
	held, err := lock(root)
	if err != nil {
		return nil, err
	}
	defer held.Close()
	plan, err := NewPlan(root, options)
	if err != nil {
		return nil, err
	}
	parallel.Each(plan.Kernels, func(k *KernelPlan) {
		if k.Err == nil {
			if err := k.apply(&options); err != nil {
				k.Err = text.ErrorIn(k.Release, "%w", err)
			}
		}
	})
	// One at a time: an initramfs takes all processors, and much of a small /boot.
	for _, k := range plan.Kernels {
		if k.Err == nil && len(k.stale) > 0 {
			k.refreshInitramfs(options.Initramfs)
		}
	}
	return plan, nil
}

// lock uses a file that only its owner can open, so no other user can hold up updates.
func lock(root *kmod.Root) (io.Closer, error) {
	host, err := root.Resolve("/run/tenon-weak-updates.lock")
	if err == nil {
		err = os.MkdirAll(filepath.Dir(host), 0o755)
	}
	if err != nil {
		return nil, err
	}
	return lockedfile.OpenFile(host, os.O_RDWR|os.O_CREATE, 0o600)
}

// apply gets everything ready in a stage, where depmod indexes the folder as it will
// be. What follows takes next to no space, and in its order no index ever names a file
// that is not there.
func (k *KernelPlan) apply(options *Options) error {
	f := k.folder
	if image, _ := f.findInitramfs(); image == "" && options.Initramfs.Program == "" {
		k.stale = nil
	}
	done := record{Entries: k.wanted, Certificates: k.certificates, Stale: k.stale}
	f.tidy()
	defer f.tidy()
	if !k.Depmod {
		return f.save(done)
	}
	s, err := newStage(f)
	if err != nil {
		return err
	}
	return steps(
		func() error { return s.fill(k.Changes, k.wanted) },
		func() error { return s.depmod(options.Depmod) },
		func() error { return f.save(k.intent()) },
		func() error { return s.install(k.Changes) },
		s.installIndexes,
		func() error { return f.removeItems(k.Changes) },
		func() error { return f.save(done) },
	)
}

// intent returns the record that lets the next update finish this one.
func (k *KernelPlan) intent() record {
	r := record{Entries: k.folder.record.Entries, Unfinished: true, Copies: map[string][]string{}, Stale: k.stale}
	r.Certificates = slices.Concat(k.folder.record.Certificates, k.certificates)
	for rest, it := range k.folder.items {
		if it.digest != "" {
			r.Copies[rest] = []string{it.digest}
		}
	}
	for rest, e := range k.wanted {
		if e.Copy != "" {
			r.Copies[rest] = append(r.Copies[rest], e.Copy)
		}
	}
	return r
}

// save replaces the record, if that changes it. An empty one is no file.
func (f *folder) save(r record) (err error) {
	data, host := r.encode(), f.join(recordFile)
	switch {
	case bytes.Equal(data, f.record.encode()):
	case bytes.Equal(data, record{}.encode()):
		err = remove(host)
	default:
		next := f.join(stageFolder, "record")
		err = steps(
			func() error { return makeFolder(f.join(stageFolder)) },
			func() error { return remove(next) },
			func() error { return create(next, data, r.isPrecious()) },
			func() error { return rename(next, host) },
		)
	}
	if err == nil {
		f.record = r
	}
	return err
}

// tidy removes what this update or a killed one has staged. The next one tries again.
func (f *folder) tidy() {
	if _, err := os.Lstat(f.join(stageFolder)); err == nil {
		_ = removeAll(f.join(stageFolder))
	}
	if left, err := os.ReadDir(f.join(stateFolder)); err == nil && len(left) == 0 {
		_ = remove(f.join(stateFolder))
	}
}

// removeItems also removes the folders that it empties, or that a killed update did.
func (f *folder) removeItems(changes []Change) error {
	emptied := slices.DeleteFunc(slices.Sorted(maps.Keys(f.record.Entries)), func(rest string) bool { return f.items[rest] != item{} })
	for _, change := range changes {
		if change.Action == Remove {
			if err := remove(f.join(weakFolder, change.rest)); err != nil {
				return err
			}
			emptied = append(emptied, change.rest)
		}
	}
	for _, rest := range emptied {
		if dir := f.join(weakFolder, path.Dir(rest)); filepath.IsLocal(rest) && f.obstacle(rest) == "" {
			pruneFolders(dir, f.join(weakFolder))
		}
	}
	return nil
}

// RemoveKernel takes all links and copies from a kernel that is being removed, or has
// been, and then its folder if nothing else is in it. It runs neither depmod nor an
// initramfs tool. With dryRun it only returns the changes.
func RemoveKernel(root *kmod.Root, release string, dryRun bool) ([]Change, error) {
	if !filepath.IsLocal(release) || release != filepath.Base(release) || release == "." {
		return nil, fmt.Errorf("'%s' is not a kernel release", text.Printable(release))
	}
	if !dryRun {
		held, err := lock(root)
		if err != nil {
			return nil, err
		}
		defer held.Close()
	}
	f := newFolder(root, release)
	if f.read(); f.err != nil {
		return nil, f.err
	}
	changes := f.removals(nil)
	if dryRun {
		return changes, nil
	}
	err := steps(func() error { return f.removeItems(changes) }, func() error { return remove(f.join(recordFile)) })
	f.tidy()
	pruneFolders(f.join(weakFolder), f.host)
	pruneFolders(f.host, filepath.Dir(f.host))
	return changes, err
}

// removals lists the items that are not wanted.
func (f *folder) removals(wanted map[string]entry) (changes []Change) {
	for _, rest := range slices.Sorted(maps.Keys(f.items)) {
		if _, ok := wanted[rest]; !ok {
			source := cmp.Or(f.items[rest].target, f.record.Entries[rest].Source)
			changes = append(changes, Change{Action: Remove, Path: f.weakPath(rest), Source: source, rest: rest})
		}
	}
	return changes
}
