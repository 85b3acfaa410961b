// Package testkernel gives tests and benchmarks real Debian kernels: it downloads
// and unpacks them without installing them, builds modules against them, and boots
// them in QEMU. Functions return errors so that benchmarks can use them too; tests
// start from Get or Pair.
package testkernel

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rogpeppe/go-internal/lockedfile"
)

// downloads is the folder in the user's cache.
const downloads = "tenon-test"

// UseCache makes an empty folder this process's cache, so that tenon derives everything anew.
// The downloaded kernels stay shared, and so do Go's builds.
func UseCache(scratch string) error {
	shared, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	builds, err := output("", "go", "env", "GOCACHE")
	return errors.Join(err,
		os.MkdirAll(filepath.Join(shared, downloads), 0o755),
		os.Symlink(filepath.Join(shared, downloads), filepath.Join(scratch, downloads)),
		os.Setenv("GOCACHE", strings.TrimSpace(builds)),
		os.Setenv("XDG_CACHE_HOME", scratch))
}

// cached returns a folder in the user's cache that fill has filled, once for all
// processes. The folder is shared: nobody may change it afterwards.
func cached(name string, fill func(dir string) error) (string, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(base, downloads, "v1", strings.ReplaceAll(name, ":", "_")) // make trips over colons
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	unlock, err := lockedfile.MutexAt(dir + ".lock").Lock()
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := os.Stat(dir + ".done"); err == nil {
		return dir, nil
	}
	if err := errors.Join(os.RemoveAll(dir), os.Mkdir(dir, 0o755)); err != nil {
		return "", err
	}
	if err := fill(dir); err != nil {
		return "", err
	}
	return dir, os.WriteFile(dir+".done", nil, 0o644)
}

// Deb downloads a Debian package and returns the path of its file. Another machine's is named
// as in "busybox-static:arm64".
func Deb(name string) (string, error) {
	dir, err := cached(name+".deb", func(dir string) error {
		name, architecture, _ := strings.Cut(name, ":")
		_, err := apt(architecture, dir, "apt-get", "-qq", "-o", "Acquire::Retries=3", "download", name)
		return err
	})
	if err != nil {
		return "", err
	}
	return only(filepath.Join(dir, "*.deb"))
}

// Package downloads and unpacks a Debian package, and returns its folder, which
// must not be changed.
func Package(name string) (string, error) {
	return cached(name, func(dir string) error { return unpack(dir, name) })
}

func unpack(dir, name string) error {
	deb, err := Deb(name)
	if err == nil {
		_, err = output(dir, "dpkg-deb", "-x", deb, ".")
	}
	return err
}

// unpackWithParts also unpacks those of a package's dependencies that match a pattern.
func unpackWithParts(dir, name, pattern string) error {
	deb, err := Deb(name)
	if err != nil {
		return err
	}
	depends, err := output("", "dpkg-deb", "-f", deb, "Depends")
	if err != nil {
		return err
	}
	_, architecture, foreign := strings.Cut(name, ":")
	for _, part := range regexp.MustCompile(pattern).FindAllString(depends, -1) {
		if foreign && strings.HasPrefix(part, "linux-kbuild") { // its programs run here
			part += ":amd64"
		} else if foreign {
			part += ":" + architecture
		}
		if err := unpack(dir, part); err != nil {
			return err
		}
	}
	return unpack(dir, name)
}

// only returns the one path that matches any of some patterns.
func only(patterns ...string) (string, error) {
	var paths []string
	for _, pattern := range patterns {
		matches, _ := filepath.Glob(pattern)
		paths = append(paths, matches...)
	}
	if len(paths) != 1 {
		return "", fmt.Errorf("%d files match %s, expected one", len(paths), patterns)
	}
	return paths[0], nil
}

// output runs a program in a folder and returns its standard output.
func output(dir, program string, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.Command(program, args...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, out, &stderr)
	}
	return string(out), err
}
