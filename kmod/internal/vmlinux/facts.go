package vmlinux

import (
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/json"
	"slices"
	"strings"

	"tenon/internal/object"
	"tenon/internal/symlist"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/modsig"
	"tenon/kmod/internal/types"
	"tenon/kmod/internal/unpack"
)

// Facts is all that a verdict takes from an image. It is cached as a line of
// JSON, followed by the exports in the form of a Module.symvers.
type Facts struct {
	ko.Build
	Profile      Profile
	Config       string   // if the kernel carries it
	Cmdline      string   // if a unified or Android boot image carries one
	Certificates []byte   // one DER certificate after another
	Messages     []string // those of the features that the image holds
	Sections     []symlist.Section
	// ModuleMembers are those of struct module, if the kernel has BTF.
	ModuleMembers Members
	Exports       string `json:"-"`
}

// Members are those of a structure, in the order of their offsets.
type Members []Member

// A Member starts at an Offset in bytes.
type Member struct {
	Name   string
	Offset uint64
}

// At returns the last member that starts no later than an offset.
func (all Members) At(offset uint64) (found Member) {
	for _, m := range all {
		if m.Offset <= offset {
			found = m
		}
	}
	return found
}

// Facts takes them from the cache if it can.
func (m *Image) Facts() (*Facts, error) {
	entry, err := m.Derive("facts", func(file *object.File) ([]byte, error) {
		m.mu.Lock()
		defer m.mu.Unlock()
		return deriveFacts(file, m.cmdline)
	})
	if err != nil {
		return nil, err
	}
	header, exports, _ := bytes.Cut(entry, []byte("\n"))
	facts := &Facts{Exports: object.View(exports)}
	return facts, json.Unmarshal(header, facts)
}

func deriveFacts(file *object.File, cmdline string) ([]byte, error) {
	image := vmlinux{file}
	exports, addresses, err := image.exports()
	if err != nil {
		return nil, err
	}
	rodata := file.Bytes(file.Section(".rodata"))
	facts := Facts{
		Build:        image.build(addresses["init_uts_ns"], rodata),
		Config:       embeddedConfig(rodata),
		Cmdline:      cmdline,
		Certificates: image.certificates(),
		Messages:     featureMessages(rodata),
	}
	facts.Profile = Profile{Vermagic: findVermagic(rodata, facts.Release), Machine: MachineOf(&file.Header)}
	if set, err := types.Load(file.Bytes(file.Section(".BTF")), "", nil); err == nil && set.Struct("module") != nil {
		facts.Profile.StructSize = uint64(set.Struct("module").Size)
		for _, m := range set.Struct("module").Members {
			facts.ModuleMembers = append(facts.ModuleMembers, Member{m.Name, uint64(m.Offset.Bytes())})
		}
	}
	for i := range file.Sections {
		if s := &file.Sections[i]; s.Flags&elf.SHF_ALLOC != 0 && s.Size > 0 {
			section := symlist.Section{Name: file.SectionName(s), Address: s.Addr, Size: s.Size}
			facts.Sections = append(facts.Sections, section)
		}
	}
	header, err := json.Marshal(facts)
	return ko.AppendSymvers(append(header, '\n'), exports), err
}

// vmlinux is a kernel's ELF file.
type vmlinux struct{ *object.File }

// at returns the bytes from an address to the end of its section.
func (v vmlinux) at(address uint64) []byte {
	for i := range v.Sections {
		if s := &v.Sections[i]; s.Flags&elf.SHF_ALLOC != 0 && address-s.Addr < uint64(len(v.Bytes(s))) {
			return v.Bytes(s)[address-s.Addr:]
		}
	}
	return nil
}

// wrap cuts the result of address arithmetic to the machine's width.
func (v vmlinux) wrap(address uint64) uint64 {
	if v.Is64 {
		return address
	}
	return uint64(uint32(address))
}

// isWord reports whether s is printable ASCII without spaces.
func isWord(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}

// build reads a struct new_utsname: fields of 65 bytes for the system, the node,
// the release and the version. Other members may precede it.
func (v vmlinux) build(utsNamespace uint64, rodata []byte) ko.Build {
	data := v.at(utsNamespace)
	if start := bytes.Index(data[:min(len(data), 128)], []byte("Linux\x00")); utsNamespace != 0 && start >= 0 {
		return ko.Build{Release: ko.BoundedName(data, uint64(start+2*65)),
			Version: ko.BoundedName(data, uint64(start+3*65))}
	}
	_, banner, _ := bytes.Cut(rodata, []byte("Linux version "))
	release, _, _ := strings.Cut(ko.BoundedName(banner, 0), " ")
	return ko.Build{Release: release}
}

// findVermagic tells the vermagic from the other strings that hold the release by
// the word that follows.
func findVermagic(rodata []byte, release string) string {
	for rest, tries := rodata, 0; release != "" && tries < 1000; tries++ {
		_, rest, _ = bytes.Cut(rest, []byte(release+" "))
		flags := ko.BoundedName(rest, 0)
		if first, _, _ := strings.Cut(flags, " "); slices.Contains([]string{"SMP", "preempt", "preempt_rt", "mod_unload", "modversions"}, first) {
			return release + " " + flags
		}
	}
	return ""
}

// embeddedConfig returns what CONFIG_IKCONFIG has put into the kernel.
func embeddedConfig(rodata []byte) string {
	_, packed, _ := bytes.Cut(rodata, []byte("IKCFG_ST"))
	r, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return ""
	}
	r.Multistream(false)
	var content bytes.Buffer
	if unpack.ReadLimited(r, &content) != nil {
		return ""
	}
	return content.String()
}

// certificates finds system_certificate_list, which has no name in most images: it is the first
// run of certificates in the init data that its own length follows. Zeros come between them: to
// align to 8 bytes or, on most machines but x86, to 256, and as room for one more certificate.
func (v vmlinux) certificates() []byte {
	const mostZeros = 64 << 10
	names := []string{".init.data", ".init.rodata"}
	if v.Section(".init.text") == nil { // as in an arm64 Image
		names = append(names, ".data")
	}
	for _, name := range names {
		section := v.Section(name)
		data, word := v.Bytes(section), v.WordSize()
		for start, end := range modsig.CertificateRuns(data) {
			at := end + int(-(section.Addr+uint64(end))%8)
			for at+word <= min(len(data), end+mostZeros) && v.Word(data[at:]) == 0 {
				at += word
			}
			if at+word <= len(data) && v.Word(data[at:]) == uint64(end-start) {
				return data[start:end]
			}
		}
	}
	return nil
}
