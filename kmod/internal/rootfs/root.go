// Package rootfs finds and reads files in a system's tree, without ever leaving it.
package rootfs

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// Root is the absolute host path of a system's tree. A path "in the root" is as that system
// sees it, such as /lib/modules; a host path is one that this process can open.
type Root string

// IsHost reports whether the root is the whole of this system.
func (r Root) IsHost() bool { return string(r) == filepath.Dir(string(r)) }

// Resolve follows every link as if the root were "/".
func (r Root) Resolve(inRoot string) (string, error) {
	return securejoin.SecureJoin(string(r), filepath.FromSlash(inRoot))
}

// Locate returns the host path to open for one that a user gave. If that lies
// under the root, its links are followed inside the root.
func (r Root) Locate(hostPath string) (string, error) {
	if r.IsHost() {
		return hostPath, nil
	}
	absolute, err := filepath.Abs(hostPath)
	if err != nil {
		return "", err
	}
	if inRoot, err := filepath.Rel(string(r), absolute); err == nil && filepath.IsLocal(inRoot) {
		return r.Resolve(inRoot)
	}
	return hostPath, nil
}

// Find returns the host path of a path in the root, or "" if nothing is there.
func (r Root) Find(inRoot string) string {
	if host, err := r.Resolve(inRoot); err == nil && Exists(host) {
		return host
	}
	return ""
}

// Exists follows links.
func Exists(hostPath string) bool {
	_, err := os.Stat(hostPath)
	return err == nil
}

// ModulesDir returns the path in the root of a release's modules: under
// /lib/modules, or under /usr/lib/modules where only that has them.
func (r Root) ModulesDir(release string) string {
	dir := path.Join("/lib/modules", release)
	if r.Find(dir) == "" && r.Find("/usr"+dir) != "" {
		return "/usr" + dir
	}
	return dir
}

// Has reports whether a path in the root Exists.
func (r Root) Has(inRoot string) bool { return r.Find(inRoot) != "" }

// Read returns a file's content, or "" if it cannot be read. It suits the files of /proc and
// /sys, which do not know their size. The empty Root has no files.
func (r Root) Read(inRoot string) string {
	if r == "" {
		return ""
	}
	file := r.File(inRoot)
	if file == nil {
		return ""
	}
	content, _ := os.ReadFile(file.Name)
	return string(content)
}

// Running returns the release of the running kernel, or "" if the root has no /proc.
func (r Root) Running() string { return strings.TrimSpace(r.Read("/proc/sys/kernel/osrelease")) }

// List returns the paths in the root of those entries of a folder that end in a suffix.
func (r Root) List(dir, suffix string) (paths []string) {
	entries, _ := r.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), suffix) {
			paths = append(paths, path.Join(dir, entry.Name()))
		}
	}
	return paths
}

// ReadDir lists a folder in the root. One that is not there is empty.
func (r Root) ReadDir(inRoot string) ([]fs.DirEntry, error) {
	dir, err := r.Resolve(inRoot)
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

// Around returns the tree that holds a host path, and the path in that tree: this
// root if it does, so that links stay inside, and otherwise the whole host.
func (r Root) Around(host string) (Root, string) {
	tree := r
	inRoot, err := filepath.Rel(string(r), host)
	if err != nil || !filepath.IsLocal(inRoot) {
		volume := filepath.VolumeName(host)
		tree, inRoot = Root(WithSeparator(volume)), host[len(volume):]
	}
	return tree, path.Join("/", filepath.ToSlash(inRoot))
}

// Below returns the root that a folder in this one is the top of.
func (r Root) Below(dir string) Root {
	return Root(filepath.Join(string(r), filepath.FromSlash(dir)))
}

// PathOf undoes Resolve.
func (r Root) PathOf(host string) string {
	relative, _ := filepath.Rel(string(r), host)
	return path.Join("/", filepath.ToSlash(relative))
}
