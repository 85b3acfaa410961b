package weak

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"tenon/kmod/internal/depmod"

	"golang.org/x/sync/errgroup"
)

// stageFolder is on the file system of the kernel's modules, and has a name that depmod
// never descends into.
const stageFolder = stateFolder + "/build"

// A stage holds new links and copies, and a view of the kernel's folder as it will be,
// made of links. depmod runs on the view: on the real folder it would put a truncated
// index in place when the disk is full, and follow absolute links out of the root.
type stage struct {
	*folder
	dir, view string   // host paths
	indexes   []string // those that have changed
}

func newStage(f *folder) (*stage, error) {
	// A killed update's depmod may live on, and must not find this one's view.
	s := &stage{folder: f, dir: f.join(stageFolder, rand.Text())}
	s.view = filepath.Join(s.dir, "usr/lib/modules", f.release)
	return s, steps(
		func() error { return makeFolder(s.view) },
		func() error { return symlink("usr/lib", filepath.Join(s.dir, "lib")) },
	)
}

// file is where the link or copy for a change waits.
func (s *stage) file(change int) string { return filepath.Join(s.dir, strconv.Itoa(change)) }

func (s *stage) fill(changes []Change, wanted map[string]entry) (err error) {
	shown := map[string]string{} // host paths, by paths in the view
	for i, change := range changes {
		if change.data != nil {
			shown[path.Join(weakFolder, change.rest)] = s.file(i)
			err = create(s.file(i), change.data, true)
		} else if change.Action == Link {
			err = symlink(change.Source, s.file(i))
		}
		if err != nil {
			return err
		}
	}
	show := func(relative, inRoot string) {
		if host, err := s.root.Resolve(inRoot); err == nil && shown[relative] == "" {
			shown[relative] = host
		}
	}
	for rest, e := range wanted {
		if e.Copy == "" {
			show(path.Join(weakFolder, rest), e.Source)
		} else {
			show(path.Join(weakFolder, rest), s.weakPath(rest))
		}
	}
	for _, rest := range s.foreign {
		show(path.Join(weakFolder, rest), s.weakPath(rest))
	}
	entries, err := os.ReadDir(s.host)
	for _, entry := range entries {
		// Of the files named so, depmod reads only these and writes all others.
		name := entry.Name()
		isInput := name == "modules.order" || name == "modules.builtin" || name == "modules.builtin.modinfo"
		if name != weakFolder && name != stateFolder && name != "build" && name != "source" && (isInput || !strings.HasPrefix(name, "modules.")) {
			show(name, s.inRoot+"/"+name)
		}
	}
	made := map[string]bool{s.view: true}
	for relative, target := range shown {
		link := filepath.Join(s.view, filepath.FromSlash(relative))
		if _, missing := os.Stat(target); missing != nil || err != nil {
			continue
		}
		if dir := filepath.Dir(link); !made[dir] {
			made[dir], err = true, makeFolder(dir)
		}
		if err == nil {
			err = symlink(target, link)
		}
	}
	return err
}

// depmod indexes the view, and finds the indexes that differ from the kernel's. Pinned
// are lines to add to its configuration.
func (s *stage) depmod(ctx context.Context, program string, pinned []string) error {
	args := []string{"-a", "-b", s.dir}
	if pinned != nil {
		file := filepath.Join(s.dir, "00-tenon-pinned.conf")
		if err := create(file, []byte(strings.Join(pinned, "\n")+"\n"), false); err != nil {
			return err
		}
		args = append(args, "-C", file)
	}
	if !s.root.IsHost() || pinned != nil {
		for _, dir := range depmod.ConfigDirs() {
			host, err := s.root.Resolve(dir)
			if err != nil {
				return err
			}
			args = append(args, "-C", host)
		}
	}
	program = cmp.Or(program, findTool("depmod"), "depmod")
	if err := run(ctx, program, append(args, s.release)...); err != nil {
		return err
	}
	entries, err := os.ReadDir(s.view)
	if err != nil {
		return err
	}
	var flushes errgroup.Group // together, they wait for the disk only once
	for _, entry := range entries {
		if index := filepath.Join(s.view, entry.Name()); entry.Type().IsRegular() && !sameContent(index, s.join(entry.Name())) {
			s.indexes = append(s.indexes, entry.Name())
			flushes.Go(func() error { return flush(index) })
		}
	}
	return flushes.Wait()
}

func sameContent(a, b string) bool {
	first, errA := os.Lstat(a)
	second, errB := os.Lstat(b)
	if errA != nil || errB != nil || first.Size() != second.Size() || !second.Mode().IsRegular() {
		return false
	}
	x, errA := os.ReadFile(a)
	y, errB := os.ReadFile(b)
	return errA == nil && errB == nil && bytes.Equal(x, y)
}

func (s *stage) install(changes []Change) error {
	for i, change := range changes {
		if change.Action == Link || change.Action == Relink {
			host := s.join(weakFolder, change.rest)
			err := steps(func() error { return makeFolder(filepath.Dir(host)) }, func() error { return rename(s.file(i), host) })
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *stage) installIndexes() error {
	for _, name := range s.indexes {
		if err := rename(filepath.Join(s.view, name), s.join(name)); err != nil {
			return err
		}
	}
	return nil
}
