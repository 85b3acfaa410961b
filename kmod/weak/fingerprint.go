package weak

import (
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"tenon/kmod/internal/depmod"
	"tenon/kmod/internal/dkms"
	"tenon/kmod/internal/rootfs"
)

// fingerprint changes with anything that an update reads. It goes by the status of files, so
// only hooks rely on it: an update or a status that a user asks for reads everything.
func fingerprint(root rootfs.Root, options *Options) string {
	sum := sha256.New()
	fmt.Fprintln(sum, options.Initramfs.Dracut, options.Depmod, options.Relink.DropBTF)
	fmt.Fprintln(sum, options.Check.EnforceSignatures, options.Check.Cmdline, options.Check.Vouched,
		options.ForgetCertificates)
	for _, c := range options.Check.Certificates {
		sum.Write(c.Raw)
	}
	if key := options.Relink.Key; key != nil {
		sum.Write(key.Certificate.Raw)
	}
	program, _ := os.Executable()
	stampFile(sum, program)
	add := func(inRoot string, depth int) {
		host, _ := root.Resolve(inRoot)
		stampTree(sum, host, depth)
	}
	const anyDepth = 32
	shallow := []string{"/boot", "/usr/src", leavingFolder, "/etc/initramfs-tools", "/etc/dracut.conf.d",
		"/usr/share/initramfs-tools/modules.d", "/usr/lib/dracut/dracut.conf.d"}
	for _, dir := range append(shallow, depmod.ConfigDirs()...) {
		add(dir, 1)
	}
	fmt.Fprintln(sum, root.Read("/etc/dracut.conf"), needsShelter(root, dkms.Tree(root)))
	add(dkms.Tree(root), 4)
	folders, _ := listFolders(root)
	for _, f := range folders {
		add(f.inRoot, anyDepth)
		f.record, _ = readRecord(f.join(recordFile))
		for _, m := range f.record.all() {
			if !strings.Contains(m.Source, "/lib/modules/") {
				host, _ := root.Resolve(m.Source)
				stampFile(sum, host)
			}
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

func stampTree(w io.Writer, host string, depth int) {
	entries, _ := os.ReadDir(host)
	for _, entry := range entries {
		below := filepath.Join(host, entry.Name())
		stampFile(w, below)
		// Whoever changes a kernel's own modules runs depmod, which shows.
		if name := entry.Name(); entry.Type() == fs.ModeDir && depth > 1 && name != "kernel" && name != "build" {
			stampTree(w, below, depth-1)
		}
	}
}

func stampFile(w io.Writer, host string) {
	fmt.Fprintln(w, host)
	if info, err := os.Stat(host); err == nil {
		fmt.Fprintln(w, info.Size(), info.ModTime().UnixNano())
	}
}
