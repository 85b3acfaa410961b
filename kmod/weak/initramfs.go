package weak

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod"
)

// InitramfsOptions say how an update treats a kernel's initramfs. None is ever made
// where there is none, and a new one replaces the old only if its modules differ.
type InitramfsOptions struct {
	// Skip leaves it alone, for a later update to look at.
	Skip bool
	// Always builds a new one after any change, since a module that is new to a kernel
	// may belong inside. Otherwise that takes a changed module that is inside already.
	Always bool
	// Dracut is the program to run as "dracut -f IMAGE RELEASE". Without it, the system's
	// own tool is used, but only if the root is "/".
	Dracut string
	// Program takes the whole job over. It is given the release.
	Program string
}

// findInitramfs returns the host path of the kernel's initramfs, or "".
func (f *folder) findInitramfs() (host string, debian bool) {
	for i, inRoot := range []string{"/boot/initramfs-" + f.release + ".img", "/boot/initrd.img-" + f.release, "/boot/initrd-" + f.release} {
		host, _ := f.root.Resolve(inRoot)
		if info, err := os.Stat(host); err == nil && info.Mode().IsRegular() {
			return host, i == 1
		}
	}
	return "", false
}

func (k *KernelPlan) refreshInitramfs(options InitramfsOptions) {
	var err error
	switch {
	case options.Skip:
		return
	case options.Program != "":
		err = run(options.Program, k.Release)
	default:
		err = k.rebuildInitramfs(options)
	}
	if err == nil {
		err = k.folder.save(record{Entries: k.wanted, Certificates: k.certificates})
		k.folder.tidy()
	}
	if err != nil {
		k.InitramfsErr = text.ErrorIn(k.Release, "the initramfs is not up to date: %w", err)
	}
}

func (k *KernelPlan) rebuildInitramfs(options InitramfsOptions) error {
	image, debian := k.folder.findInitramfs()
	info, err := os.Stat(image)
	if err != nil {
		return err
	}
	old, unreadable := readInitramfs(image) // then any module may be inside
	isStale := func(file string) bool { return isModule(file) && slices.Contains(k.stale, moduleName(file)) }
	if unreadable == nil && !options.Always && !slices.ContainsFunc(slices.Collect(maps.Keys(old)), isStale) {
		return nil
	}
	tool, flag := options.Dracut, "-f"
	if tool == "" && !isThisSystem(k.folder.root) {
		return errors.New("this system's tools would fill it with this system's modules; run the update again from inside the root")
	}
	if tool == "" && debian && findTool("mkinitramfs") != "" {
		tool, flag = findTool("mkinitramfs"), "-o"
	}
	// The name is one that no boot loader's scripts take for an initramfs.
	dir, prefix := filepath.Dir(image), ".tenon-"+k.Release+"~"
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) { // a killed update's
			_ = remove(filepath.Join(dir, entry.Name()))
		}
	}
	next := filepath.Join(dir, prefix+rand.Text())
	defer os.Remove(next)
	if err := run(cmp.Or(tool, findTool("dracut"), "dracut"), flag, next, k.Release); err != nil {
		return err
	}
	switch made, err := readInitramfs(next); {
	case err != nil && unreadable == nil:
		return fmt.Errorf("the new image cannot be read: %w", err)
	case err == nil && unreadable == nil && maps.Equal(old, made):
		return nil
	}
	err = steps(
		func() error { return flush(next) },
		func() error { return write(func() error { return os.Chmod(next, info.Mode()) }) }, // it may hold keys
		func() error { return rename(next, image) },
	)
	if err == nil {
		k.Initramfs = pathInRoot(k.folder.root, image)
	}
	return err
}

// contents has the SHA-256 of each module and modprobe.d file, by path.
type contents map[string][sha256.Size]byte

func readInitramfs(host string) (contents, error) {
	found := contents{}
	return found, object.WithFile(host, found.addImage)
}

func (c contents) addImage(data []byte) error {
	return kmod.WalkInitramfs(data, func(name string, content io.Reader) error {
		if name = path.Clean(name); !isModule(name) && path.Base(path.Dir(name)) != "modprobe.d" {
			return nil
		}
		sum := sha256.New()
		_, err := io.Copy(sum, content)
		c[name] = [sha256.Size]byte(sum.Sum(nil))
		return err
	})
}
