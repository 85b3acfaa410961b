package weak

import (
	"bytes"
	"context"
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
	"tenon/kmod/internal/rootfs"
)

// Update makes a plan and applies it, after any other update of the root has ended.
// A kernel that fails does not stop the rest: see Plan.Err.
func Update(root *kmod.Root, options Options) (*Plan, error) {
	return UpdateContext(context.Background(), root, options)
}

// UpdateContext is Update with a context, which ends the wait for another update, and depmod
// and the initramfs tool. The next update finishes what is left.
func UpdateContext(ctx context.Context, system *kmod.Root, options Options) (*Plan, error) {
	held, err := lock(ctx, rootfs.Root(system.Dir()))
	if err != nil {
		return nil, err
	}
	defer held.Close()
	return update(ctx, system, options)
}

func update(ctx context.Context, system *kmod.Root, options Options) (*Plan, error) {
	plan, err := NewPlan(system, options)
	if err != nil {
		return nil, err
	}
	parallel.Each(plan.Kernels, func(k *KernelPlan) {
		if k.Err == nil {
			if err := k.apply(ctx, &options); err != nil {
				k.Err = text.ErrorIn(k.Release, "%w", err)
			}
		}
	})
	plan.refreshImages(ctx, options.Initramfs)
	if !options.isMidway() {
		err = unmarkLeaving(plan.sources.root, "")
	}
	return plan, err
}

// lock uses a file that only its owner can open, so no other user can hold up updates.
func lock(ctx context.Context, root rootfs.Root) (io.Closer, error) {
	host, err := root.Resolve("/run/tenon-weak-updates.lock")
	if err == nil {
		err = os.MkdirAll(filepath.Dir(host), 0o755)
	}
	if err != nil {
		return nil, err
	}
	var held *lockedfile.File
	done := make(chan struct{})
	go func() {
		defer close(done)
		held, err = lockedfile.OpenFile(host, os.O_RDWR|os.O_CREATE, 0o600)
	}()
	select {
	case <-done:
		return held, err
	case <-ctx.Done():
		go func() { // the wait itself cannot be ended
			<-done
			if err == nil {
				_ = held.Close()
			}
		}()
		return nil, ctx.Err()
	}
}

// apply gets everything ready in a stage, where depmod indexes the folder as it will
// be. What follows takes next to no space, and in its order no index ever names a file
// that is not there.
func (k *KernelPlan) apply(ctx context.Context, options *Options) error {
	f := k.folder
	if f.findImage() == nil && options.Initramfs.Program == "" {
		k.next.Stale = nil
	}
	f.tidy()
	defer f.tidy()
	err := steps(func() error { return k.change(ctx, options) }, func() error { return f.save(k.next) })
	if err == nil {
		f.dropSpares(k.spares)
	}
	return err
}

func (k *KernelPlan) change(ctx context.Context, options *Options) error {
	if !k.Depmod {
		return k.folder.keep(k.spares)
	}
	s, err := newStage(k.folder)
	if err != nil {
		return err
	}
	return steps(
		func() error { return s.fill(k.Changes, k.next.Entries) },
		func() error { return s.depmod(ctx, options.Depmod, k.pinned) },
		func() error { return s.keep(k.spares) },
		func() error { return s.save(k.intent()) },
		func() error { return s.install(k.Changes) },
		s.installIndexes,
		func() error { return s.removeItems(k.Changes) },
	)
}

// intent returns the record that lets the next update finish this one.
func (k *KernelPlan) intent() record {
	r := k.folder.record
	r.Unfinished, r.Copies, r.Stale = true, map[string][]string{}, k.next.Stale
	r.Certificates = slices.Concat(r.Certificates, k.next.Certificates)
	r.Vouched = slices.Concat(r.Vouched, k.next.Vouched)
	for rest, it := range k.folder.items {
		if it.digest != "" {
			r.Copies[rest] = []string{it.digest}
		}
	}
	for rest, e := range k.next.Entries {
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
		err = f.replace(host, data, r.isPrecious())
	}
	if err == nil {
		f.record = r
	}
	return err
}

// replace makes a file in the folder appear whole.
func (f *folder) replace(host string, data []byte, precious bool) error {
	next := f.join(stageFolder, "next")
	return steps(
		func() error { return makeFolder(f.join(stageFolder)) },
		func() error { return remove(next) },
		func() error { return create(next, data, precious) },
		func() error { return rename(next, host) },
	)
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
		dir := f.join(weakFolder, path.Dir(rest))
		if filepath.IsLocal(rest) && f.obstacle(rest) == "" {
			pruneFolders(dir, f.join(weakFolder))
		}
	}
	return nil
}

// removals lists the items that are not wanted.
func (f *folder) removals(wanted map[string]entry) (changes []Change) {
	for _, rest := range slices.Sorted(maps.Keys(f.items)) {
		if _, ok := wanted[rest]; !ok {
			changes = append(changes, Change{Action: Remove, Path: f.weakPath(rest), Source: f.sourceOf(rest),
				rest: rest})
		}
	}
	return changes
}
