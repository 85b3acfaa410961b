package testkernel

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
)

// Closure unpacks Debian packages and all that they depend on into one tree with a merged
// /usr. It runs none of their scripts. The tree must not be changed.
func Closure(names ...string) (string, error) {
	// With an empty status, apt plans as if this machine had no packages.
	simulate := []string{"-s", "-o", "Dir::State::status=/dev/null", "--no-install-recommends", "install"}
	plan, err := output("", "apt-get", append(simulate, names...)...)
	if err != nil {
		return "", err
	}
	var packages []string
	for _, match := range regexp.MustCompile(`(?m)^Inst (\S+) \((\S+)`).FindAllStringSubmatch(plan, -1) {
		packages = append(packages, match[1]+"="+match[2])
	}
	key := sha256.Sum256(fmt.Append(nil, packages))
	return cached(fmt.Sprintf("closure-%.8x", key), func(dir string) error { return unpackAll(dir, packages) })
}

func unpackAll(dir string, packages []string) error {
	for _, name := range []string{"bin", "sbin", "lib", "lib64"} {
		folder := filepath.Join("usr", name)
		err := errors.Join(os.MkdirAll(filepath.Join(dir, folder), 0o755), os.Symlink(folder, filepath.Join(dir, name)))
		if err != nil {
			return err
		}
	}
	downloads, err := os.MkdirTemp("", "tenon-debs")
	if err != nil {
		return err
	}
	defer os.RemoveAll(downloads)
	download := []string{"-qq", "-o", "Acquire::Retries=3", "download"}
	if _, err := output(downloads, "apt-get", append(download, packages...)...); err != nil {
		return err
	}
	debs, err := os.ReadDir(downloads)
	if err != nil {
		return err
	}
	for _, deb := range debs {
		if err := Extract(filepath.Join(downloads, deb.Name()), dir); err != nil {
			return err
		}
	}
	return nil
}

// Extract unpacks a package file into a tree, without its documents. Unlike dpkg-deb -x, it
// keeps the links of a merged /usr.
func Extract(deb, dir string) error {
	const script = `dpkg-deb --fsys-tarfile "$1" | tar -x -C "$2" --keep-directory-symlink \
		--exclude=./usr/share/{doc,man,info,locale}`
	_, err := output("", "bash", "-o", "pipefail", "-c", script, "bash", deb, dir)
	return err
}
