package kmod_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tenon/internal/object"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
)

func TestMain(m *testing.M) {
	scratch := must.Get(os.MkdirTemp("", "tenon-kmod"))
	defer os.RemoveAll(scratch)
	must.Do(testkernel.UseCache(scratch))
	m.Run()
}

func openKernel(root, name string) *kmod.Kernel {
	return must.Get(must.Get(kmod.OpenRoot(root)).Kernel(name))
}

// compile builds a module from the macros of the demo's module.h.
func compile(t testing.TB, compiler, source string) []byte {
	t.Helper()
	include := " -fno-pic -include " + filepath.Join(testenv.Root(), "cmd/tenon/demo/kmod/module.h")
	return testenv.Read(t, testenv.Compile(t, compiler+include, "module.c", source))
}

func kinds(problems []kmod.Problem) string {
	var words []string
	for _, p := range problems {
		word := string(p.Kind)
		if p.Doubt {
			word += "?"
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

// uncheckedRules leaves out layout, which is no rule of the loader's and takes the build kernel.
func uncheckedRules(v kmod.Verdict) []string {
	return slices.DeleteFunc(slices.Clone(v.Unchecked), func(check string) bool { return check == "layout" })
}

// A patient is a copy of a little-endian 64-bit module, to be damaged in place.
type patient struct{ *object.File }

type damage func(patient)

func damaged(module []byte, damages ...damage) []byte {
	p := patient{must.Get(object.Parse("patient", bytes.Clone(module)))}
	for _, d := range damages {
		d(p)
	}
	return p.Data
}

// inSection changes a section's bytes, from the first place that holds some text.
func inSection(section, text string, change func(from []byte, at int)) damage {
	return func(p patient) {
		data := p.Bytes(p.Section(section))
		if at := bytes.Index(data, []byte(text)); at >= 0 { // a trial's expected answer shows if it is not
			change(data, at)
		}
	}
}

func replace(section, old, replacement string) damage {
	return inSection(section, old, func(data []byte, at int) { copy(data[at:], replacement) })
}

// inExtendedRecords changes a symbol's name and CRC there, if the module has such records.
func inExtendedRecords(p patient, symbol string, change func(name, crc []byte)) {
	names := p.Bytes(p.Section("__version_ext_names"))
	if at := bytes.Index(append([]byte{0}, names...), []byte("\x00"+symbol+"\x00")); at >= 0 {
		change(names[at:], p.Bytes(p.Section("__version_ext_crcs"))[4*bytes.Count(names[:at], []byte{0}):])
	}
}

func flipCRC(symbol string) damage {
	return func(p patient) {
		inSection("__versions", "\x00"+symbol+"\x00", func(data []byte, at int) { data[at-7] ^= 1 })(p)
		inExtendedRecords(p, symbol, func(_, crc []byte) { crc[0] ^= 1 })
	}
}

func dropCRC(symbol string) damage {
	return func(p patient) {
		replace("__versions", "\x00"+symbol+"\x00", "\x00#")(p)
		inExtendedRecords(p, symbol, func(name, _ []byte) { name[0] = '#' })
	}
}

// inHeader changes a section's header.
func inHeader(section string, change func(header []byte)) damage {
	return func(p patient) {
		for i := range p.Sections {
			if &p.Sections[i] == p.Section(section) {
				change(p.Data[p.Word(p.Data[40:])+uint64(i)*64:])
			}
		}
	}
}

// sign appends a signature made by openssl, as the kernel's sign-file does.
func sign(t testing.TB, module []byte, keyPair string, flags ...string) []byte {
	t.Helper()
	message := testenv.Run(t, "openssl", append([]string{"cms", "-sign", "-binary", "-nosmimecap", "-outform", "DER",
		"-signer", keyPair, "-in", testenv.Write(t, "body", module)}, flags...)...)
	trailer := object.Format{BigEndian: true}.AppendUint32([]byte{0, 0, 2, 0, 0, 0, 0, 0}, uint32(len(message)))
	return []byte(string(module) + message + string(trailer) + "~Module signature appended~\n")
}

// newKeyPair returns a PEM file with a key and its certificate.
func newKeyPair(t testing.TB, flags ...string) string {
	t.Helper()
	pair := testenv.Run(t, "openssl", append([]string{"req", "-x509", "-nodes", "-subj", "/CN=tenon test", "-keyout", "-", "-newkey"}, flags...)...)
	return testenv.Write(t, "pair.pem", []byte(pair))
}
