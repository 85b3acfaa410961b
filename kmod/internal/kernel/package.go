package kernel

import (
	"bytes"
	"cmp"
	"io"
	"path"
	"slices"
	"strings"

	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/rootfs"
	"tenon/kmod/internal/unpack"
)

// openPackage reads a kernel from a .deb or .rpm in one pass.
func openPackage(host string) (*Kernel, error) {
	k, r := newKernel(""), new(ko.Reader)
	k.packagedBTF = map[string][]byte{}
	var buffer bytes.Buffer
	visit := func(name string, content io.Reader) error {
		slot := k.slotFor(name)
		if _, isModule := ko.Name(name); slot == nil && !isModule {
			return nil
		}
		if err := unpack.ReadLimited(content, &buffer); err != nil {
			return text.ErrorIn(name, "%w", err)
		}
		if slot != nil {
			*slot = &rootfs.File{Name: host + "(" + name + ")", Data: append([]byte{}, buffer.Bytes()...)}
			return nil
		}
		m, err := r.Parse(name, buffer.Bytes())
		if err == nil {
			k.packaged, err = append(k.packaged, m), m.Damage
			k.packagedBTF[m.Name] = r.Contents().SplitBTF()
		}
		return err
	}
	err := object.WithFile(host, func(data []byte) error {
		if object.IsArchive(data) {
			return unpack.WalkDeb(host, data, visit)
		}
		return unpack.WalkRPM(data, visit)
	})
	if err != nil {
		return nil, text.ErrorIn(host, "%w", err)
	}
	if k.image == nil && k.symvers == nil {
		return nil, text.ErrorIn(host, "no kernel image or Module.symvers in this package")
	}
	header, _ := k.utsRelease.Text()
	k.Release = definedString(header, "UTS_RELEASE")
	if len(k.packaged) > 0 {
		k.Release = cmp.Or(k.Release, k.packaged[0].Release())
	}
	return k, k.findRelease()
}

// slotFor returns where a package's file belongs, or nil if it is of no use.
func (s *sources) slotFor(name string) **rootfs.File {
	dir, base := path.Split(name)
	stem, _, _ := strings.Cut(base, "-") // in /boot a name ends in the release
	beside := strings.HasSuffix(dir, "boot/") || path.Base(path.Dir(path.Clean(dir))) == "modules"
	var slot **rootfs.File
	switch {
	case beside && slices.Contains([]string{"vmlinuz", "vmlinux", "Image", "vmlinuz.efi"}, stem):
		slot = &s.image
	case beside && slices.Contains(packedNames("symvers"), stem) || base == "Module.symvers":
		slot = &s.symvers
	case beside && stem == "config" || base == ".config":
		slot = &s.config
	case stem == "System.map":
		slot = &s.systemMap
	case base == "modules.builtin.modinfo":
		slot = &s.builtIn
	case base == "utsrelease.h":
		slot = &s.utsRelease
	case base == "utsversion.h":
		slot = &s.utsVersion
	}
	if slot == nil || *slot != nil {
		return nil
	}
	return slot
}
