package weak

import (
	"bytes"
	"debug/elf"
	"fmt"
	"os"
	"slices"
	"strings"

	"tenon/internal/object"
	"tenon/internal/parallel"
	"tenon/internal/text"
	"tenon/kmod"
	"tenon/kmod/internal/initramfs"
)

// An image is a kernel's initramfs.
type image struct {
	*initramfs.Image
	folder       *folder
	inRoot, host string
	err          error
}

// images are those of all bootable kernels, as far as some modules go.
type images struct {
	all   []*image
	of    map[*folder]*image
	names []string
}

// findImage returns the kernel's initramfs, unread, or nil.
func (f *folder) findImage() *image {
	for _, pattern := range []string{"/boot/initramfs-%s.img", debianImage + "%s", "/boot/initrd-%s"} {
		inRoot := fmt.Sprintf(pattern, f.release)
		host, _ := f.root.Resolve(inRoot)
		if info, err := os.Stat(host); err == nil && info.Mode().IsRegular() {
			return &image{folder: f, inRoot: inRoot, host: host}
		}
	}
	return nil
}

const debianImage = "/boot/initrd.img-"

func (m *image) read(names []string) {
	err := object.WithFile(m.host, func(data []byte) (err error) {
		m.Image, err = initramfs.Read(data, moduleNameIfAny, names)
		return err
	})
	if err != nil {
		m.err = text.ErrorIn(m.inRoot, "%w", err)
	}
}

func moduleNameIfAny(file string) string {
	if !isModule(file) {
		return ""
	}
	return moduleName(file)
}

// readImages reads nothing if the plan has no modules.
func (p *Plan) readImages() *images {
	found := &images{of: map[*folder]*image{}}
	for _, k := range p.Kernels {
		found.names = append(found.names, k.next.Stale...)
		for _, placement := range k.Modules {
			found.names = append(found.names, placement.Module)
		}
	}
	for _, f := range p.sources.folders {
		planned := slices.ContainsFunc(p.Kernels, func(k *KernelPlan) bool { return k.folder == f })
		if m := f.findImage(); m != nil && found.names != nil && (planned || f.isStaying()) {
			found.of[f] = m
			found.all = append(found.all, m)
		}
	}
	parallel.Each(found.all, func(m *image) { m.read(found.names) })
	return found
}

// fault says what is wrong with an image as to a module that its kernel has, or returns "".
func (all *images) fault(m *image, p *Placement) (string, error) {
	at, inside := m.Module(p.Kernel, p.Module)
	if at == "" {
		if why := all.need(m, p.Module); why != "" {
			return text.Printablef("%s lacks it, though %s", m.inRoot, why), nil
		}
		return "", nil
	}
	outside, err := m.folder.open(p.Path)
	if err != nil {
		return "", err
	}
	if packed, err := kmod.ParseModule(at, inside); err != nil || !isSameBuild(outside, packed) {
		return text.Printablef("%s holds another build of it", m.inRoot), nil
	}
	return "", nil
}

// need says what shows that a module belongs in an image, or returns "".
func (all *images) need(m *image, name string) string {
	listed, omitted := m.configured()
	if slices.Contains(omitted, name) {
		return ""
	}
	if slices.Contains(listed, name) {
		return "the configuration names it"
	}
	for _, other := range all.all {
		if other.err != nil || other.folder == m.folder {
			continue
		}
		if at, _ := other.Module(other.folder.release, name); at != "" {
			return other.inRoot + " has it"
		}
	}
	return ""
}

// tool returns the program that made the image, or else the one that its name suggests.
func (m *image) tool() initramfs.Tool {
	root := m.folder.root
	switch {
	case m.Image != nil && m.Tool != "":
		return m.Tool
	case strings.HasPrefix(m.inRoot, debianImage) && root.Has("/etc/initramfs-tools"):
		return initramfs.InitramfsTools
	}
	return initramfs.Dracut
}

// configured returns the modules that the image's tool is told to add, and to leave out.
func (m *image) configured() (listed, omitted []string) {
	root := m.folder.root
	if m.tool() == initramfs.InitramfsTools {
		packaged := root.List("/usr/share/initramfs-tools/modules.d", "")
		for _, file := range append(packaged, "/etc/initramfs-tools/modules") {
			for _, line := range text.Entries(text.Decode([]byte(root.Read(file)))) {
				listed = append(listed, moduleName(strings.Fields(line)[0]))
			}
		}
		return listed, nil
	}
	files := []string{"/etc/dracut.conf"}
	for _, file := range root.List("/usr/lib/dracut/dracut.conf.d", ".conf") {
		if !root.Has(strings.Replace(file, "/usr/lib/dracut", "/etc", 1)) {
			files = append(files, file)
		}
	}
	conf := root.Settings(append(files, root.List("/etc/dracut.conf.d", ".conf")...)...)
	names := func(words string) (all []string) {
		for word := range strings.FieldsSeq(words) {
			all = append(all, moduleName(word))
		}
		return all
	}
	return names(conf["drivers"] + " " + conf["add_drivers"] + " " + conf["force_drivers"]), names(conf["omit_drivers"])
}

// isSameBuild allows for the tools, which unpack modules, and strip those that are not signed.
func isSameBuild(installed, packed *kmod.Module) bool {
	if same := bytes.Equal(installed.Bytes(), packed.Bytes()); same || installed.Signed() {
		return same
	}
	return slices.EqualFunc(loadedParts(installed), loadedParts(packed), bytes.Equal)
}

func loadedParts(m *kmod.Module) (parts [][]byte) {
	file, _ := object.Parse(m.Path, m.ELF()) // as it has been before
	for i := range file.Sections {
		if s := &file.Sections[i]; s.Flags&elf.SHF_ALLOC != 0 && s.Size > 0 {
			parts = append(parts, fmt.Append(nil, file.SectionName(s), s.Size), file.Bytes(s))
		}
	}
	return parts
}
