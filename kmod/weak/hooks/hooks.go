// Package hooks turns weak updates on and off, by giving package managers and DKMS a script
// to call whenever kernels, headers or drivers come and go.
package hooks

import (
	_ "embed" // for the script
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2/maybe"

	"tenon/internal/text"
	"tenon/kmod"
)

//go:embed hook.sh
var script string

// Script is the path in a root of the one script that all hooks run.
const Script = "/etc/kernel/tenon-hook"

// setAside ends the name of a program that a link has taken the place of.
const setAside = ".before-tenon"

// A file is a link to the script, unless it has content.
type file struct {
	path, content string
	// needs is a path that the root must have for the file to be of use.
	needs string
}

const dpkg = "/var/lib/dpkg"

// The names of the links set their order: before DKMS, or between it and the initramfs.
var files = []file{
	{path: "/etc/kernel/install.d/00-tenon.install"},
	{path: "/etc/kernel/install.d/45-tenon.install"},
	{path: "/etc/kernel/preinst.d/00-tenon", needs: dpkg},
	{path: "/etc/kernel/postinst.d/00-tenon", needs: dpkg},
	{path: "/etc/kernel/postinst.d/dkms-weak-updates", needs: dpkg},
	{path: "/etc/kernel/header_postinst.d/dkms-weak-updates", needs: dpkg},
	{path: "/etc/kernel/prerm.d/00-tenon", needs: dpkg},
	{path: "/etc/kernel/postrm.d/dkms-weak-updates", needs: dpkg},
	{path: "/sbin/weak-modules"},
	{path: "/etc/apt/apt.conf.d/80tenon", needs: dpkg, content: `DPkg::Post-Invoke { "` + settled + `"; };`},
	{path: "/etc/dpkg/dpkg.cfg.d/tenon", needs: dpkg, content: `# APT has its own hook, at the very end.
post-invoke=[ -n "$DPKG_FRONTEND_LOCKED" ] || [ ! -w /etc/kernel ] || ` + settled},
	{path: "/etc/dkms/framework.conf.d/zz-tenon.conf", content: `# DKMS reads this twice.
# Another command, if one is set, runs after tenon.
case ${post_transaction:-} in
*tenon-hook*) ;;
*) post_transaction="` + Script + ` changed${post_transaction:+; $post_transaction}" ;;
esac`},
	{path: "/etc/depmod.d/zz-tenon.conf", content: `# Any other build of a module comes before a carried one.
search updates built-in weak-updates`},
}

const settled = "[ ! -x " + Script + " ] || " + Script + " settled"

const header = "# Made by 'tenon kmod enable', and removed by 'tenon kmod disable'.\n"

// Enable installs the hooks in a root, and returns their paths there. Program is the path of
// the tenon command in that root.
func Enable(root *kmod.Root, program string) (made []string, err error) {
	quoted := "'" + strings.ReplaceAll(program, "'", `'\''`) + "'"
	content := strings.Replace(script, "\ntenon=tenon\n", "\ntenon="+quoted+"\n", 1)
	writeScript := func(host string) error { return maybe.WriteFile(host, []byte(content), 0o755) }
	if err := put(root, Script, writeScript); err != nil {
		return nil, err
	}
	made = append(made, Script)
	for _, f := range files {
		needed, _ := root.Resolve(f.needs)
		if _, err := os.Stat(needed); err != nil {
			continue
		}
		if err := put(root, f.path, f.write); err != nil {
			return made, err
		}
		made = append(made, f.path)
	}
	return made, nil
}

// hostPath does not follow a link at the end.
func hostPath(root *kmod.Root, inRoot string) (string, error) {
	dir, err := root.Resolve(path.Dir(inRoot))
	return filepath.Join(dir, path.Base(inRoot)), err
}

func put(root *kmod.Root, inRoot string, write func(host string) error) error {
	host, err := hostPath(root, inRoot)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(host), 0o755); err != nil {
		return err
	}
	return write(host)
}

func (f file) write(host string) error {
	if info, err := os.Lstat(host); err == nil && !f.isOurs(host) {
		if f.content != "" {
			return text.ErrorIn(host, "is not tenon's to replace; move it away")
		}
		if info.Mode().IsRegular() {
			if err := os.Rename(host, host+setAside); err != nil {
				return err
			}
		}
	}
	if f.content != "" {
		return maybe.WriteFile(host, []byte(header+f.content+"\n"), 0o644)
	}
	if err := os.Remove(host); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Symlink(Script, host)
}

// isOurs also knows the links that were made by hand, to tenon or to the hooks in its package.
func (f file) isOurs(host string) bool {
	if f.content == "" {
		target, _ := os.Readlink(host)
		return strings.Contains(target, "tenon")
	}
	data, _ := os.ReadFile(host)
	return strings.HasPrefix(string(data), header)
}

// Disable removes the hooks, puts back what they replaced, and returns the paths that it has
// removed. Carried modules stay.
func Disable(root *kmod.Root) (removed []string, err error) {
	for _, f := range files {
		host, err := hostPath(root, f.path)
		if err != nil {
			return removed, err
		}
		if !f.isOurs(host) {
			continue
		}
		err = os.Rename(host+setAside, host)
		if errors.Is(err, fs.ErrNotExist) {
			err = os.Remove(host)
		}
		if err != nil {
			return removed, err
		}
		removed = append(removed, f.path)
	}
	host, err := hostPath(root, Script)
	if err == nil {
		err = os.Remove(host)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return removed, nil
	}
	return append(removed, Script), err
}
