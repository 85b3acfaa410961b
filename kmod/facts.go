package kmod

import (
	"bytes"
	"compress/gzip"
	"debug/elf"
	"encoding/json"
	"slices"
	"strings"

	"tenon/internal/object"
	"tenon/kmod/internal/unpack"
)

// imageFacts is all that a verdict takes from an image. It is cached as a line of
// JSON, followed by the exports in the form of a Module.symvers.
type imageFacts struct {
	Build
	Profile      profile
	Config       string   // if the kernel carries it
	Certificates []byte   // one DER certificate after another
	Messages     []string // those of the features that the image holds
	Sections     []Section
	exports      string
}

func (k *Kernel) readFacts() (*imageFacts, error) {
	entry, err := k.fromImage("facts", deriveFacts)
	if err != nil {
		return nil, err
	}
	header, exports, _ := bytes.Cut(entry, []byte("\n"))
	facts := &imageFacts{exports: object.View(exports)}
	return facts, json.Unmarshal(header, facts)
}

func deriveFacts(file *object.File) ([]byte, error) {
	image := vmlinux{file}
	exports, addresses, err := image.exports()
	if err != nil {
		return nil, err
	}
	rodata := file.Bytes(file.Section(".rodata"))
	facts := imageFacts{
		Build:        image.build(addresses["init_uts_ns"], rodata),
		Config:       embeddedConfig(rodata),
		Certificates: image.certificates(),
		Messages:     featureMessages(rodata),
	}
	facts.Profile = profile{Vermagic: findVermagic(rodata, facts.Release), Machine: machineOf(&file.Header)}
	if types, err := parseBTF(file.Bytes(file.Section(".BTF")), nil); err == nil {
		facts.Profile.StructSize = types.structSize("module")
	}
	for i := range file.Sections {
		if s := &file.Sections[i]; s.Flags&elf.SHF_ALLOC != 0 && s.Size > 0 {
			facts.Sections = append(facts.Sections, Section{file.SectionName(s), s.Addr, s.Size})
		}
	}
	header, err := json.Marshal(facts)
	return appendSymvers(append(header, '\n'), exports), err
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

// maxImageSections is far above the hundred or so that a kernel has.
const maxImageSections = 4096

func (v vmlinux) exports() (all []Export, addresses map[string]uint64, err error) {
	names := v.Section("__ksymtab_strings")
	if v.Type == elf.ET_REL || names == nil || len(v.Sections) > maxImageSections {
		return nil, nil, v.Errorf("not a kernel that loads modules: it has no table of exports")
	}
	addresses = map[string]uint64{}
	flags := v.Bytes(v.Section("__kflagstab"))
	for _, suffix := range []string{"", "_gpl"} {
		table := v.Section("__ksymtab" + suffix)
		if len(v.Bytes(table)) == 0 {
			continue
		}
		var exports []Export
		// The fields are distances or addresses, and the third came with Linux 5.4.
		for _, layout := range []exportLayout{{true, 3}, {true, 2}, {false, 3}, {false, 2}} {
			if exports = v.exportTable(table, names, layout, addresses); exports != nil {
				break
			}
		}
		crcs := v.Bytes(v.Section("__kcrctab" + suffix))
		if exports == nil || len(crcs) > 0 && !fillCRCs(v.Format, crcs, exports) {
			return nil, nil, v.Errorf("cannot read __ksymtab%s; name the kernel's Module.symvers instead", suffix)
		}
		for i := range exports {
			exports[i].GPLOnly = suffix != "" || i < len(flags) && flags[i]&flagGPLOnly != 0
		}
		all = append(all, exports...)
	}
	if len(all) == 0 {
		return nil, nil, v.Errorf("its tables of exports are empty, as in a file of debug information only")
	}
	return all, addresses, nil
}

type exportLayout struct {
	relative bool
	fields   int
}

// exportTable returns nil if the table does not have that layout.
func (v vmlinux) exportTable(table, names *object.Section, layout exportLayout, addresses map[string]uint64) []Export {
	data, width := v.Bytes(table), v.WordSize()
	if layout.relative {
		width = 4
	}
	size := width * layout.fields
	if len(data)%size != 0 {
		return nil
	}
	field := func(offset int) uint64 {
		if !layout.relative {
			return v.Word(data[offset:])
		}
		return v.wrap(table.Addr + uint64(offset) + uint64(int32(v.Uint32(data[offset:]))))
	}
	strs, total := v.Bytes(names), 0
	var exports []Export
	for at := 0; at < len(data); at += size {
		e := Export{Name: boundedName(strs, field(at+width)-names.Addr), Owner: Vmlinux}
		if layout.fields == 3 {
			e.Namespace = boundedName(strs, field(at+2*width)-names.Addr)
		}
		total += len(e.Name) + len(e.Namespace)
		if e.Name == "" || !isWord(e.Name) || !isWord(e.Namespace) || field(at)-names.Addr < names.Size || total > maxNamesSize {
			return nil
		}
		exports = append(exports, e)
		addresses[e.Name] = field(at)
	}
	return exports
}

// isWord reports whether s is printable ASCII without spaces.
func isWord(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r <= ' ' || r > '~' })
}

// build reads a struct new_utsname: fields of 65 bytes for the system, the node,
// the release and the version. Other members may precede it.
func (v vmlinux) build(utsNamespace uint64, rodata []byte) Build {
	data := v.at(utsNamespace)
	if start := bytes.Index(data[:min(len(data), 128)], []byte("Linux\x00")); utsNamespace != 0 && start >= 0 {
		return Build{boundedName(data, uint64(start+2*65)), boundedName(data, uint64(start+3*65))}
	}
	_, banner, _ := bytes.Cut(rodata, []byte("Linux version "))
	release, _, _ := strings.Cut(boundedName(banner, 0), " ")
	return Build{Release: release}
}

// findVermagic tells the vermagic from the other strings that hold the release by
// the word that follows.
func findVermagic(rodata []byte, release string) string {
	for rest, tries := rodata, 0; release != "" && tries < 1000; tries++ {
		_, rest, _ = bytes.Cut(rest, []byte(release+" "))
		flags := boundedName(rest, 0)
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

// certificates finds system_certificate_list, which has no name in most images: it
// is the first run of certificates in the init data that its own length follows.
func (v vmlinux) certificates() []byte {
	for _, name := range []string{".init.data", ".init.rodata"} {
		data := v.Bytes(v.Section(name))
		for start, end := range certificateRuns(data) {
			at := object.AlignUp(uint64(end), 8)
			if at+8 <= uint64(len(data)) && v.Word(data[at:]) == uint64(end-start) {
				return data[start:end]
			}
		}
	}
	return nil
}
