//go:build linux

package testsystem

import (
	"fmt"
	"os"
	"path/filepath"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

// Package is a made-up Debian package.
type Package struct {
	Name, Version, Depends string
	// Files and Links map a path to its content or its target.
	Files, Links map[string]string
	// Scripts maps a name such as "postinst" to shell commands.
	Scripts map[string]string
}

const control = `Package: %s
Version: %s
Depends: %s
Architecture: all
Maintainer: The tenon authors
Description: made up for a test
`

// Add builds a package and returns the path of its file in the system, for dpkg -i.
func (s *System) Add(p Package) string {
	s.t.Helper()
	dir := s.t.TempDir()
	write(filepath.Join(dir, "DEBIAN/control"), fmt.Sprintf(control, p.Name, p.Version, p.Depends))
	for name, script := range p.Scripts {
		write(filepath.Join(dir, "DEBIAN", name), "#!/bin/sh -e\n"+script+"\n")
	}
	for path, content := range p.Files {
		write(filepath.Join(dir, path), content)
	}
	for path, target := range p.Links {
		link := filepath.Join(dir, path)
		must.Do(os.MkdirAll(filepath.Dir(link), 0o755))
		must.Do(os.Symlink(target, link))
	}
	deb := fmt.Sprintf("/root/%s_%s.deb", p.Name, p.Version)
	testenv.Run(s.t, "dpkg-deb", "-Znone", "--build", dir, s.Host(deb))
	return deb
}
