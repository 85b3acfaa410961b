package kmod

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tenon/internal/text"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// Root is the file tree of a system. A path "in the root" is as that system sees
// it, such as /lib/modules; a host path is one that this process can open.
type Root struct {
	dir string // absolute
}

// OpenRoot returns the system under a folder; "/" and "" mean this one.
func OpenRoot(dir string) (*Root, error) {
	dir, err := filepath.Abs(cmp.Or(dir, "/"))
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(dir)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, text.ErrorIn(dir, "a root must be a folder")
	}
	return &Root{dir}, nil
}

// Dir returns the root's absolute host path.
func (r *Root) Dir() string { return r.dir }

// Resolve returns the host path for a path in the root, which need not exist. It
// follows every link, the last one too, as if the root were "/": the result is
// never outside. To name a link itself, resolve its folder.
func (r *Root) Resolve(inRoot string) (string, error) {
	return securejoin.SecureJoin(r.dir, filepath.FromSlash(inRoot))
}

// Locate returns the host path to open for one that a user gave. If that lies
// under the root, its links are followed inside the root.
func (r *Root) Locate(hostPath string) (string, error) {
	if r.dir == filepath.Dir(r.dir) {
		return hostPath, nil
	}
	absolute, err := filepath.Abs(hostPath)
	if err != nil {
		return "", err
	}
	if inRoot, err := filepath.Rel(r.dir, absolute); err == nil && filepath.IsLocal(inRoot) {
		return r.Resolve(inRoot)
	}
	return hostPath, nil
}

// find returns the host path of a path in the root, or "" if nothing is there.
func (r *Root) find(inRoot string) string {
	if host, err := r.Resolve(inRoot); err == nil && exists(host) {
		return host
	}
	return ""
}

func exists(hostPath string) bool {
	_, err := os.Stat(hostPath)
	return err == nil
}

// ModulesDir returns the path in the root of a release's modules: under
// /lib/modules, or under /usr/lib/modules where only that has them.
func (r *Root) ModulesDir(release string) string {
	dir := path.Join("/lib/modules", release)
	if r.find(dir) == "" && r.find("/usr"+dir) != "" {
		return "/usr" + dir
	}
	return dir
}

// Releases lists the installed kernels, the oldest first. A kernel is installed if
// it has a folder of modules, and an image or a list of its exports. The folder
// that a removed kernel leaves behind has neither.
func (r *Root) Releases() ([]string, error) {
	var releases []string
	for _, dir := range []string{"/lib/modules", "/usr/lib/modules"} {
		entries, err := r.readDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if release := entry.Name(); !slices.Contains(releases, release) && r.Installed(release) != nil {
				releases = append(releases, release)
			}
		}
	}
	slices.SortFunc(releases, CompareReleases)
	return releases, nil
}

// DefaultRelease returns the running kernel if the root is that of a running system
// and has it installed, or else the newest installed kernel, or else "".
func (r *Root) DefaultRelease() (string, error) {
	if running := strings.TrimSpace(r.live("/proc/sys/kernel/osrelease")); r.Installed(running) != nil {
		return running, nil
	}
	releases, err := r.Releases()
	if len(releases) == 0 {
		return "", err
	}
	return releases[len(releases)-1], nil
}

// live reads a file of /proc or /sys, which only a running system's root has. A nil
// root has none.
func (r *Root) live(inRoot string) string {
	if r == nil {
		return ""
	}
	file := r.source(inRoot)
	if file == nil {
		return ""
	}
	opened, err := os.Open(file.name)
	if err != nil {
		return ""
	}
	defer opened.Close()
	content, _ := io.ReadAll(io.LimitReader(opened, 1<<20)) // such files do not know their size
	return string(content)
}

// readDir lists a folder in the root. One that is not there is empty.
func (r *Root) readDir(inRoot string) ([]fs.DirEntry, error) {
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
