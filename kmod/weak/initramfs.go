package weak

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tenon/internal/text"
	"tenon/kmod/internal/initramfs"
)

// InitramfsOptions say how an update treats a kernel's initramfs. None is ever made where
// there is none. A new one replaces the old only if it is read back whole, and its modules differ.
type InitramfsOptions struct {
	// Skip leaves it alone, for a later update to look at.
	Skip bool
	// Always builds a new one after any change, since a module that is new to a kernel may
	// belong inside. Otherwise that takes a driver that is wrong inside, or known to be needed.
	Always bool
	// Dracut is the program to run as "dracut -f IMAGE RELEASE". Without it, the system's
	// own tool is used, but only if the root is "/".
	Dracut string
	// Program takes the whole job over. It is given the release.
	Program string

	skipFor string // a release whose initramfs is about to be made anyway
}

// refreshImages goes one at a time: an initramfs takes all processors, and much of a small /boot.
func (p *Plan) refreshImages(ctx context.Context, options InitramfsOptions) {
	if options.Skip {
		return
	}
	var all *images
	if options.Program == "" {
		all = p.readImages()
	}
	for _, k := range p.Kernels {
		if k.Err != nil || k.Release == options.skipFor {
			continue
		}
		var err error
		if options.Program == "" {
			err = k.refreshImage(ctx, all, options)
		} else if k.next.Stale != nil {
			err = run(ctx, options.Program, k.Release)
		}
		if err == nil && k.next.Stale != nil {
			k.next.Stale = nil
			err = k.folder.save(k.next)
			k.folder.tidy()
		}
		if err != nil {
			k.InitramfsErr = text.ErrorIn(k.Release, "the initramfs is not up to date: %w", err)
		}
	}
}

func (k *KernelPlan) refreshImage(ctx context.Context, all *images, options InitramfsOptions) error {
	old := all.of[k.folder]
	if old == nil {
		return nil
	}
	changed := k.next.Stale != nil
	if old.err != nil && !changed {
		return nil
	}
	if old.err == nil && (!changed || !options.Always) && k.checkImage(all, old) == nil {
		return nil
	}
	// The name is one that no boot loader's scripts take for an initramfs.
	dir, prefix := filepath.Dir(old.host), ".tenon-"+k.Release+"~"
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) { // a killed update's
			_ = remove(filepath.Join(dir, entry.Name()))
		}
	}
	next := &image{folder: k.folder, inRoot: old.inRoot, host: filepath.Join(dir, prefix+rand.Text())}
	defer os.Remove(next.host)
	if err := old.remake(ctx, next.host, options); err != nil {
		return err
	}
	next.read(all.names)
	if err := k.checkWhole(old, next); err != nil {
		return fmt.Errorf("%w, so the old one stays", err)
	}
	if old.err != nil || !old.SameModules(next.Image) {
		if err := old.replaceWith(next); err != nil {
			return err
		}
		k.Initramfs = k.folder.root.PathOf(old.host)
	}
	if err := k.checkImage(all, old); err != nil {
		return fmt.Errorf("%w. Name the driver in %s, or rebuild the initramfs that should not have it",
			err, configurationOf[old.tool()])
	}
	return nil
}

var configurationOf = map[initramfs.Tool]string{
	initramfs.InitramfsTools: "/etc/initramfs-tools/modules",
	initramfs.Dracut:         "add_drivers of /etc/dracut.conf",
}

// checkImage returns the first reason to make a new image.
func (k *KernelPlan) checkImage(all *images, m *image) error {
	for i := range k.Modules {
		if p := &k.Modules[i]; p.State.Ready() {
			reason, err := all.fault(m, p)
			if err != nil {
				return err
			}
			if reason != "" {
				return text.ErrorIn(p.Module, "%s", reason)
			}
		}
	}
	for _, name := range k.next.Stale {
		p := k.placement(name)
		at, _ := m.Module(k.Release, name)
		isUnwanted := p == nil && at != "" && !strings.Contains(at, "/kernel/")
		if isUnwanted || p != nil && !p.State.Ready() && m.holdsCarried(name) {
			return text.ErrorIn(name, "%s still holds it", m.inRoot)
		}
	}
	return nil
}

func (m *image) holdsCarried(name string) bool {
	at, _ := m.Module(m.folder.release, name)
	return strings.Contains(at, "/"+weakFolder+"/")
}

// remake has the system's tool write a new image to a host path.
func (m *image) remake(ctx context.Context, host string, options InitramfsOptions) error {
	root, release := m.folder.root, m.folder.release
	switch {
	case options.Dracut != "":
		return run(ctx, options.Dracut, "-f", host, release)
	case !root.IsHost():
		return errors.New("this system's tools would fill it with this system's modules; " +
			"run the update again from inside the root")
	case m.tool() == initramfs.Dracut || findTool("mkinitramfs") == "":
		return run(ctx, cmp.Or(findTool("dracut"), "dracut"), "-f", host, release)
	case root.Settings("/etc/initramfs-tools/update-initramfs.conf")["update_initramfs"] == "no":
		return errors.New("update-initramfs.conf forbids updating it")
	}
	// It may come to hold keys, and mkinitramfs would make it readable by all.
	if err := write(func() error { return os.WriteFile(host, nil, 0o600) }); err != nil {
		return err
	}
	return run(ctx, findTool("mkinitramfs"), "-o", host, release)
}

// checkWhole refuses a new image that could boot less well than the old.
func (k *KernelPlan) checkWhole(old, next *image) error {
	if next.err != nil {
		return fmt.Errorf("the new image cannot be read: %w", errors.Unwrap(next.err))
	}
	if !next.HasInit && (old.err != nil || old.HasInit) {
		return errors.New("the new image has no init")
	}
	// The old image may hold the last build of a driver that DKMS has failed to build again.
	lost := slices.IndexFunc(k.Modules, func(p Placement) bool {
		if old.err != nil || p.State.Ready() || old.holdsCarried(p.Module) {
			return false
		}
		was, _ := old.Module(k.Release, p.Module)
		is, _ := next.Module(k.Release, p.Module)
		return was != "" && was != is
	})
	if lost >= 0 {
		return errors.New(text.Printablef("the new image would lose %s", k.Modules[lost].Module))
	}
	return nil
}

func (m *image) replaceWith(next *image) error {
	info, err := os.Stat(m.host)
	if err != nil {
		return err
	}
	err = steps(
		func() error { return flush(next.host) },
		func() error { return write(func() error { return os.Chmod(next.host, info.Mode()) }) },
		func() error { return rename(next.host, m.host) },
	)
	if err == nil {
		m.Image, m.err = next.Image, nil
	}
	return err
}
