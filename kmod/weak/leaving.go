package weak

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"tenon/internal/text"
	"tenon/kmod"
	"tenon/kmod/internal/rootfs"
)

// leavingFolder has a file for each kernel that a package manager has begun to remove or
// replace. What is deleted of such a kernel's modules is not the user's doing.
const leavingFolder = "/run/tenon/leaving"

func checkRelease(release string) error {
	if !filepath.IsLocal(release) || release != filepath.Base(release) || release == "." {
		return fmt.Errorf("'%s' is not a kernel release", text.Printable(release))
	}
	return nil
}

func markLeaving(root rootfs.Root, release string) error {
	dir, err := root.Resolve(leavingFolder)
	if err = cmp.Or(checkRelease(release), err); err != nil {
		return err
	}
	return steps(
		func() error { return makeFolder(dir) },
		func() error { return create(filepath.Join(dir, release), nil, false) },
	)
}

// unmarkLeaving clears the mark of one kernel, or with "" those of all.
func unmarkLeaving(root rootfs.Root, release string) error {
	host, err := root.Resolve(leavingFolder + "/" + release)
	if _, missing := os.Lstat(host); err != nil || missing != nil {
		return err
	}
	return removeAll(host)
}

// RemoveKernel takes all links and copies from a kernel that is being removed, or has
// been, and then its folder if nothing else is in it. It runs neither depmod nor an
// initramfs tool. With dryRun it only returns the changes.
func RemoveKernel(root *kmod.Root, release string, dryRun bool) ([]Change, error) {
	return RemoveKernelContext(context.Background(), root, release, dryRun)
}

// RemoveKernelContext is RemoveKernel with a context, which ends the wait for an update.
func RemoveKernelContext(ctx context.Context, system *kmod.Root, release string, dryRun bool) ([]Change, error) {
	root := rootfs.Root(system.Dir())
	if err := checkRelease(release); err != nil {
		return nil, err
	}
	if !dryRun {
		held, err := lock(ctx, root)
		if err != nil {
			return nil, err
		}
		defer held.Close()
	}
	f := newFolder(root, release)
	f.read()
	if f.err != nil {
		return nil, f.err
	}
	changes := f.removals(nil)
	if dryRun {
		return changes, nil
	}
	err := steps(func() error { return f.removeItems(changes) }, func() error { return remove(f.join(recordFile)) })
	f.dropSpares(nil)
	f.tidy()
	pruneFolders(f.join(weakFolder), f.host)
	pruneFolders(f.host, filepath.Dir(f.host))
	return changes, err
}
