// Package initramfs reads which modules an initramfs holds.
package initramfs

import (
	"bytes"
	"crypto/sha256"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"tenon/kmod/internal/depmod"
	"tenon/kmod/internal/unpack"
)

// A Tool makes images.
type Tool string

// The tools that leave their mark in an image.
const (
	Dracut         Tool = "dracut"
	InitramfsTools Tool = "mkinitramfs"
)

// Image is what an initramfs holds. Its paths are absolute, with /usr/lib spelled /lib.
type Image struct {
	// Tool is "" if it is neither of those known.
	Tool    Tool
	HasInit bool

	nameOf  func(file string) string
	files   map[string]*file // modules, indexes and modprobe.d files
	links   map[string]string
	modules map[string][]string // paths by name
}

type file struct {
	sum     [sha256.Size]byte
	content []byte // if it was asked for
}

// Read fails unless the image is whole. nameOf returns the name of the module in a file, or
// "" for any other file. Only modules of the wanted names can be looked up.
func Read(data []byte, nameOf func(file string) string, wanted []string) (*Image, error) {
	m := &Image{nameOf: nameOf, files: map[string]*file{}, links: map[string]string{}, modules: map[string][]string{}}
	err := walk(data, func(archive io.Reader) error {
		byInode := map[uint64]*file{}
		return unpack.WalkCpio(archive, func(e unpack.CpioEntry, content io.Reader) error {
			return m.add(e, content, byInode, wanted)
		})
	})
	return m, err
}

func canonical(name string) string {
	name = path.Join("/", name)
	if rest, ok := strings.CutPrefix(name, "/usr/lib/"); ok {
		return "/lib/" + rest
	}
	return name
}

func (m *Image) add(e unpack.CpioEntry, content io.Reader, byInode map[uint64]*file, wanted []string) error {
	at := canonical(e.Name)
	switch at {
	case "/init":
		m.HasInit = true
	case "/conf/initramfs.conf":
		m.Tool = InitramfsTools
	case "/lib/dracut":
		m.Tool = Dracut
	}
	name, isIndex := m.nameOf(at), path.Base(at) == depmod.IndexFile
	if name == "" && !isIndex && path.Base(path.Dir(at)) != "modprobe.d" || !e.IsRegular() && !e.IsSymlink() {
		return nil
	}
	var buffer bytes.Buffer
	keep := isIndex || e.IsSymlink() || e.Links > 1 || slices.Contains(wanted, name)
	if keep {
		if err := unpack.ReadLimited(content, &buffer); err != nil {
			return err
		}
		content = bytes.NewReader(buffer.Bytes())
	}
	if name != "" {
		m.modules[name] = append(m.modules[name], at)
	}
	if e.IsSymlink() {
		target := buffer.String()
		if !path.IsAbs(target) {
			target = path.Join("/", path.Dir(e.Name), target)
		}
		m.links[at] = canonical(target)
		return nil
	}
	if e.Links < 2 || byInode[e.Inode] == nil {
		byInode[e.Inode] = new(file)
	}
	f := byInode[e.Inode]
	m.files[at] = f
	delete(m.links, at)
	if e.Size == 0 {
		return nil
	}
	sum := sha256.New()
	_, err := io.Copy(sum, content)
	f.sum, f.content = [sha256.Size]byte(sum.Sum(nil)), buffer.Bytes()
	return err
}

// Module returns the file that modprobe would load for a name inside the image, or "". The
// content is nil if that file is not there.
func (m *Image) Module(release, name string) (at string, content []byte) {
	dir := "/lib/modules/" + release + "/"
	if index := m.files[dir+depmod.IndexFile]; index != nil {
		if relative, _ := depmod.Index(index.content).Lookup(name); relative != "" {
			at = dir + relative
		}
	} else if len(m.modules[name]) > 0 {
		at = m.modules[name][0]
	}
	const maxLinks = 40
	target := at
	for i := 0; i < maxLinks && m.links[target] != ""; i++ {
		target = m.links[target]
	}
	if f := m.files[target]; f != nil {
		return at, f.content
	}
	return at, nil
}

// SameModules reports whether two images hold the same modules, indexes and modprobe.d files.
func (m *Image) SameModules(other *Image) bool {
	same := func(a, b *file) bool { return a.sum == b.sum }
	return maps.Equal(m.links, other.links) && maps.EqualFunc(m.files, other.files, same)
}

// Len returns the number of those files.
func (m *Image) Len() int { return len(m.files) }
