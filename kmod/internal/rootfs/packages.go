package rootfs

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/unpack"
)

// DebugFolder is where packages put unstripped copies, which are never loaded.
const DebugFolder = "usr/lib/debug/"

// IsPackage reports whether a file is named like a .deb or an .rpm, or starts like one.
func IsPackage(host string) bool {
	file, err := os.Stat(host)
	if err != nil || !file.Mode().IsRegular() {
		return false
	}
	if unpack.HasPackageName(host) {
		return true
	}
	var head object.Partial
	return head.Open(host) == nil && head.Close() == nil && unpack.IsPackage(head.Data)
}

// FindPackages returns the packages below a folder, in the order of their names.
func (r Root) FindPackages(dir string) (paths []string) {
	host, err := r.Locate(dir)
	if err != nil {
		return nil
	}
	if info, err := os.Stat(host); err != nil || !info.IsDir() {
		return nil
	}
	entries, err := os.ReadDir(host)
	if err != nil {
		return []string{dir} // opening it gives the error
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.IsDir() {
			paths = append(paths, r.FindPackages(path)...)
		} else if unpack.HasPackageName(path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// maxPackagedModules is the most that the modules of a driver's package may take, as they stay in memory.
const maxPackagedModules = 2 << 30

// ReadPackagedModules returns the modules in a package, named as "driver.deb(lib/modules/6.1/extra/a.ko)".
func (r Root) ReadPackagedModules(name string) (files []File, err error) {
	host, err := r.Locate(name)
	if err != nil {
		return nil, err
	}
	var size int64
	visit := func(member string, content io.Reader) error {
		if _, isModule := ko.Name(member); !isModule || strings.HasPrefix(member, DebugFolder) {
			return nil
		}
		var buffer bytes.Buffer
		if err := unpack.ReadLimited(content, &buffer); err != nil {
			return text.ErrorIn(member, "%w", err)
		}
		size += int64(buffer.Len())
		if size > maxPackagedModules {
			return fmt.Errorf("its modules pass the limit of %d GiB", maxPackagedModules>>30)
		}
		files = append(files, File{Name: name + "(" + member + ")", Data: buffer.Bytes()})
		return nil
	}
	err = object.WithFile(host, func(data []byte) error {
		opened, err := unpack.OpenPackage(name, data)
		if err != nil {
			return err
		}
		return opened.Walk(visit)
	})
	if err != nil {
		return nil, text.ErrorIn(name, "%w", err)
	}
	return files, nil
}
