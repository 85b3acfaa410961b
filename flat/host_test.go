//go:build linux && amd64

package flat_test

// The tests' hosts owe nothing to tenon. Each is compiled for its real target, and
// linked into a PE, Mach-O or ELF file by that target's linker. A small Linux program
// then maps the host and the image, natively or under qemu-aarch64.

import (
	"bytes"
	"debug/elf"
	"debug/macho"
	"debug/pe"
	"encoding/binary"
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"tenon/flat"
	"tenon/internal/object"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

const (
	// hostClang builds the hosts, whichever clang builds the images.
	hostClang = "clang-19"
	linux     = "x86_64-linux-gnu"
	hostBase  = 0x1_0000_0000
	page      = 4096
)

var (
	clang    string
	contexts = []flat.Context{flat.User, flat.Kernel}
	scratch  string
	runners  sync.Map
)

func TestMain(m *testing.M) {
	flag.StringVar(&clang, "clang", hostClang, "build the images with this compiler")
	var err error
	if scratch, err = os.MkdirTemp("", "tenon-flat-test"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

func eachTarget(t *testing.T, test func(t *testing.T, target string)) {
	for _, target := range flat.Targets() {
		if strings.Contains(target, "-none-") || strings.HasSuffix(target, "-elf") {
			continue // see test/boards
		}
		t.Run(target, func(t *testing.T) {
			t.Parallel()
			test(t, target)
		})
	}
}

func build(t testing.TB, options flat.Options, files ...string) *flat.Image {
	t.Helper()
	testenv.Need(t, clang)
	var warnings strings.Builder
	options.Compiler, options.Warnings = clang, &warnings
	image, err := flat.Build(options, files...)
	if err != nil || warnings.Len() > 0 {
		t.Fatal(err, warnings.String())
	}
	return image
}

func machineOf(target string) testenv.Machine {
	if strings.HasPrefix(target, "aarch64") {
		return testenv.ARM64
	}
	return testenv.AMD64
}

// host is a program for testdata/runner.c.
type host struct {
	machine testenv.Machine
	records []byte
	entry   uint64
}

func mapping(address, size uint64, rights int, content []byte) []byte {
	size = object.AlignUp(size, page)
	record := must.Get(binary.Append(nil, binary.LittleEndian, []uint64{address, size, uint64(syscall.PROT_READ | rights)}))
	return append(append(record, content...), make([]byte, size-uint64(len(content)))...)
}

func (h *host) add(address, size uint64, writable bool, content []byte) {
	rights := syscall.PROT_EXEC
	if writable {
		rights = syscall.PROT_WRITE
	}
	if size > 0 {
		h.records = append(h.records, mapping(address, size, rights, content)...)
	}
}

func buildHost(t *testing.T, target, source string) *host {
	t.Helper()
	h := &host{machine: machineOf(target)}
	dir := t.TempDir()
	compiled, program := filepath.Join(dir, "host.o"), filepath.Join(dir, "host")
	testenv.Run(t, hostClang, "--target="+target, "-c", "-O1", "-DHOST", "-Itestdata/cases", "-ffreestanding", "-fno-stack-protector",
		"-mno-stack-arg-probe", "-o", compiled, source)
	switch {
	case strings.Contains(target, "windows"):
		testenv.Run(t, "lld-link-19", "/entry:run", "/subsystem:console", "/base:0x100000000", "/out:"+program, compiled)
		f := must.Get(pe.NewFile(bytes.NewReader(testenv.Read(t, program))))
		h.entry = hostBase + uint64(f.OptionalHeader.(*pe.OptionalHeader64).AddressOfEntryPoint)
		for _, s := range f.Sections {
			data, _ := s.Data() // zero-filled sections have none
			h.add(hostBase+uint64(s.VirtualAddress), uint64(s.VirtualSize), s.Characteristics&pe.IMAGE_SCN_MEM_WRITE != 0, data)
		}
	case strings.Contains(target, "apple"):
		machine := strings.Replace(strings.Split(target, "-")[0], "aarch64", "arm64", 1)
		testenv.Run(t, "ld64.lld-19", "-arch", machine, "-platform_version", "macos", "11", "11", "-e", "_run", "-o", program, compiled)
		f := must.Get(macho.NewFile(bytes.NewReader(testenv.Read(t, program))))
		h.entry = f.Symtab.Syms[slices.IndexFunc(f.Symtab.Syms, func(s macho.Symbol) bool { return s.Name == "_run" })].Value
		for _, load := range f.Loads {
			if s, ok := load.(*macho.Segment); ok && s.Prot != 0 {
				h.add(s.Addr, s.Memsz, s.Prot&syscall.PROT_WRITE != 0, must.Get(s.Data()))
			}
		}
	default:
		testenv.Run(t, "ld.lld-19", "-e", "run", "--image-base=0x100000000", "-z", "separate-loadable-segments", "-o", program, compiled)
		data := testenv.Read(t, program)
		f := must.Get(elf.NewFile(bytes.NewReader(data)))
		h.entry = f.Entry
		for _, s := range f.Progs {
			if s.Type == elf.PT_LOAD {
				h.add(s.Vaddr, s.Memsz, s.Flags&elf.PF_W != 0, data[s.Off:][:s.Filesz])
			}
		}
	}
	return h
}

// check has the host call a fresh copy of the image at each of two addresses, one
// within 2 GiB of itself and one far away.
func (h *host) check(t *testing.T, image *flat.Image) {
	t.Helper()
	rights := map[flat.Access]int{flat.Executable: syscall.PROT_EXEC, flat.Writable: syscall.PROT_WRITE}
	var records []byte
	for _, base := range []uint64{hostBase + 0x1000_0000 + image.Align, 0x2345_6780_0000} {
		records = append(records, h.records...)
		for _, r := range image.Ranges {
			records = append(records, mapping(base+r.Offset, r.Size, rights[r.Access], image.Bytes[r.Offset:][:r.Size])...)
		}
		records = must.Get(binary.Append(records, binary.LittleEndian, []uint64{h.entry, 0, base}))
	}
	cmd := exec.Command("timeout", append([]string{"10"}, h.machine.Command(t, h.runner(t)).Args...)...)
	cmd.Stdin = bytes.NewReader(records)
	if got := must.Get(testenv.Observe(cmd)); got != (testenv.Outcome{Stdout: "0\n0\n", Status: testenv.Success}) {
		t.Errorf("%s context, %s\nfailed at the lines %v: %s %s", image.Context, image.Entry.Signature, strings.Fields(got.Stdout), got.Status, got.Stderr)
	}
}

func (h *host) runner(t *testing.T) string {
	compiler, path := h.machine.Compiler("gcc"), filepath.Join(scratch, h.machine.GOARCH)
	testenv.Need(t, compiler)
	once, _ := runners.LoadOrStore(path, sync.OnceValue(exec.Command(compiler, "-static", "-o", path, "testdata/runner.c").Run))
	if err := once.(func() error)(); err != nil {
		t.Fatal(compiler, err)
	}
	return path
}
