//go:build linux && amd64

package stubs_test

import (
	"debug/elf"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/cpu"

	"tenon/internal/testenv"
	"tenon/stubs"
)

const watched = " watch.c stubs.a -Wl,--wrap=dlopen,--wrap=dlsym"

func TestArguments(t *testing.T) {
	eachToolchain(t, func(c *toolchain) { c.compareArguments("", "vectors") })
	variant := func(name, machine, flags, shows string, emulator ...string) {
		t.Run(name, func(t *testing.T) {
			c := newToolchain(t, machine, "bfd")
			if c.emulator = append(c.emulator, emulator...); c.emulator != nil {
				testenv.Need(t, c.emulator[0])
			}
			c.compareArguments(flags, shows)
		})
	}
	if cpu.X86.HasAVX {
		variant("AVX", "x86-64", "-mavx", "avx")
	} else {
		variant("AVX", "x86-64", "-mavx", "avx", "qemu-x86_64", "-cpu", "max")
	}
	if cpu.X86.HasAVX512F { // which QEMU cannot emulate
		variant("AVX-512", "x86-64", "-mavx512f", "avx512")
	}
	variant("no XSAVE", "x86-64", "", "vectors", "qemu-x86_64", "-cpu", "qemu64")
	variant("no SVE", "aarch64", "", "vector pcs", "-cpu", "cortex-a72")
	variant("SVE", "aarch64", "-march=armv8.2-a+sve", "sve", "-cpu", "max,sve-default-vector-length=128")
}

func (c *toolchain) compareArguments(flags, shows string) {
	c.cc(flags + " -shared -fPIC -DLIBRARY -o libarguments.so arguments.c")
	c.cc(flags + " -o direct arguments.c -L. -larguments")
	c.stubs(stubs.Options{}, "libarguments.so")
	c.cc(flags + " -o lazy arguments.c" + watched)
	want := c.run("direct").Stdout
	if !strings.HasPrefix(want, "errno 77\n") || !strings.Contains(want, "\n"+shows+" ") {
		c.Fatalf("linked directly, it prints %q", want)
	}
	c.expect("lazy", want, fmt.Sprintf("1 loads, %d lookups\n", strings.Count(want, "\n")/2))

	c.stubs(stubs.Options{Export: true}, "libarguments.so")
	c.cc(flags + " -o libshim.so" + shim)
	c.cc(flags + " -o shimmed arguments.c -L. -lshim")
	c.expect("shimmed", want, "")
}

func TestRace(t *testing.T) {
	eachToolchain(t, func(c *toolchain) {
		c.cc("-shared -fPIC -o libslow.so slow.c")
		c.stubs(stubs.Options{}, "libslow.so")
		c.cc("-o race race.c" + watched)
		c.cc("-o reenter -DREENTER -rdynamic race.c" + watched)
		c.stubs(stubs.Options{Backend: stubs.Custom, Load: "load", Lookup: "lookup"}, "libslow.so")
		c.cc("-o custom race.c loader.c" + watched)
		for range 3 {
			c.expect("custom", "64 right\n", "1 loads, 2 lookups\n")
			c.expect("race", "64 right\n", "1 loads, 2 lookups\n")
			c.expect("reenter", "the constructor sees 0\n64 right\n", "2 loads, 2 lookups\n")
		}
	})
}

func TestUnwinding(t *testing.T) {
	eachToolchain(t, func(c *toolchain) {
		c.cc("-shared -fPIC -DLIBRARY -o libunwind-test.so unwind.cc")
		c.write("spec", "Module(libunwind-test) Function(libunwind-test, thrower) Function(libunwind-test, absent)")
		c.stubs(stubs.Options{}, "spec")
		c.cc("-o lazy -rdynamic unwind.cc stubs.a")
		const trace = "outer main __libc_start_main _start caught absent\n"
		c.expect("lazy", trace+"caught 1\n"+trace+"caught 2\n", "")
	})
}

// A shared object exports none of the stubs, and keeps what it defines itself.
func TestSharedObject(t *testing.T) {
	eachToolchain(t, func(c *toolchain) {
		c.cc("-shared -fPIC -o libslow.so slow.c")
		c.stubs(stubs.Options{}, "libslow.so")
		c.write("plugin.c", `#include "stubs.h"
			double scale(int, double);
			int is_ready(void) { return 40; }
			int answer(void) { return is_ready() + scale(4, 0.5) + tenon_libslow_bind_all(); }`)
		c.write("main.c", "int answer(void); int main(void) { return answer() != 42; }")
		c.cc("-shared -fPIC -o libplugin.so plugin.c stubs.a -Wl,-z,defs,-z,text,--gc-sections")
		c.cc("-o main main.c -L. -lplugin")
		c.expect("main", "", "")

		f, err := elf.Open(c.path("libplugin.so"))
		c.check(err)
		defer f.Close()
		symbols, err := f.DynamicSymbols()
		c.check(err)
		var exports []string
		for _, s := range symbols {
			if s.Section != elf.SHN_UNDEF && elf.ST_BIND(s.Info) != elf.STB_LOCAL && elf.ST_VISIBILITY(s.Other) != elf.STV_HIDDEN {
				exports = append(exports, s.Name)
			}
		}
		slices.Sort(exports)
		if !slices.Equal(exports, []string{"answer", "is_ready"}) {
			c.Errorf("it exports %v", exports)
		}
	})
}

// Every member must ask for a stack that cannot run, and allow the branch protections.
func TestProtections(t *testing.T) {
	eachToolchain(t, func(c *toolchain) {
		c.write("spec", "Module(libslow) Function(libslow, scale) Syscall(getpid)")
		c.write("numbers.h", "#define __NR_getpid 1")
		want := map[string]string{"x86-64": "IBT, SHSTK", "aarch64": "BTI, PAC"}[c.machine]
		for _, o := range []stubs.Options{{}, {Export: true}, {Backend: stubs.Custom, Load: "load", Lookup: "lookup"}} {
			o.SyscallHeader = c.path("numbers.h")
			c.stubs(o, "spec")
			c.cc("-shared -nostdlib -o all.so -Wl,--whole-archive stubs.a stubs.a")
			report := c.try("readelf", "-lnW", "all.so").Stdout
			_, stack, _ := strings.Cut(report, "GNU_STACK")
			if !strings.Contains(report, want) || stack == "" || strings.Fields(stack)[5] != "RW" {
				c.Errorf("want %s and a stack that is RW:\n%s", want, report)
			}
		}
	})
}

// QEMU enforces BTI and PAC. Debian's start files lack the marks, so the stubs go into
// a shared object without them.
func TestLandingPads(t *testing.T) {
	c := newToolchain(t, "aarch64", "bfd")
	const protected = "-shared -fPIC -nostartfiles -mbranch-protection=standard -Wl,-z,force-bti "
	c.cc(protected + "-o libslow.so slow.c")
	c.stubs(stubs.Options{}, "libslow.so")
	c.write("plugin.c", "int is_ready(void), (*volatile pointer)(void) = is_ready; int twice(void) { return pointer() + pointer(); }")
	c.write("main.c", "int twice(void); int main(void) { return twice() != 2; }")
	c.cc(protected + "-o libplugin.so plugin.c stubs.a")
	c.cc("-o main main.c -L. -lplugin")
	c.expect("main", "", "")
}

func TestLinuxSyscalls(t *testing.T) {
	eachToolchain(t, func(c *toolchain) {
		spec, header := "Syscall(mmap) Syscall(lseek) Syscall(close) Syscall(chdir)", "/usr/aarch64-linux-gnu/include/sys/syscall.h"
		if c.machine == "x86-64" {
			spec, header = spec+" Syscall(vfork) Syscall(getpid)", "/usr/include/x86_64-linux-gnu/sys/syscall.h"
		}
		c.write("spec", spec)
		c.stubs(stubs.Options{SyscallHeader: header}, "spec")
		c.cc("-o direct syscalls.c")
		c.cc("-o stubbed syscalls.c stubs.a")
		c.expect("stubbed", c.run("direct").Stdout, "")
		if imports := c.try("readelf", "-W", "--dyn-syms", "stubbed").Stdout; strings.Contains(imports, "mmap") || !strings.Contains(imports, "printf") {
			c.Errorf("it imports:\n%s", imports)
		}

		c.stubs(stubs.Options{SyscallHeader: header, Export: true}, "spec")
		c.cc("-o libcalls.so" + shim)
		c.cc("-o shimmed syscalls.c -L. -lcalls")
		c.expect("shimmed", c.run("direct").Stdout, "")
		if exports := c.exportedFunctions("libcalls.so"); len(exports) != strings.Count(spec, "(") {
			c.Errorf("the shim exports %v", exports)
		}
	})
}

func TestFreeBSDSyscalls(t *testing.T) {
	eachToolchain(t, func(c *toolchain) {
		getpid := map[string]int{"x86-64": 39, "aarch64": 172}[c.machine]
		c.write("syscall.h", fmt.Sprintf("#define\tSYS_write\t4\n#define\tSYS_plain\t%d\n#define\tSYS_pipe\t%[1]d\n", getpid))
		c.write("spec", "Syscall(plain) Syscall(pipe)")
		c.stubs(stubs.Options{SyscallHeader: c.path("syscall.h")}, "spec")
		c.cc("-o main freebsd.c stubs.a")
		c.expect("main", map[string]string{"x86-64": "1111", "aarch64": "11"}[c.machine], "")
	})
}

func TestDebianLibraries(t *testing.T) {
	for name, library := range map[string]string{"z": "libz", "sqlite": "libsqlite3", "crypto": "libcrypto"} {
		for _, linker := range []string{"bfd", "lld"} {
			t.Run(name+"/"+linker, func(t *testing.T) {
				c := newToolchain(t, "x86-64", linker)
				path := testenv.Library(t, library+".so")
				c.stubs(stubs.Options{}, path)
				c.cc("-c -o main.o " + testenv.Root() + "/testdata/programs/" + name + ".c")
				c.cc("-o direct main.o " + path)
				c.cc("-o lazy main.o stubs.a")
				if got, want := c.run("lazy"), c.run("direct"); got != want || want.Stdout == "" {
					t.Errorf("got %+v\nwant %+v", got, want)
				}
				if dynamic := c.try("readelf", "-d", "lazy").Stdout; strings.Contains(dynamic, library) || !strings.Contains(dynamic, "libc.so") {
					t.Errorf("its dynamic section is:\n%s", dynamic)
				}
				before, after, _ := strings.Cut(c.try("env", "LD_DEBUG=files", "./lazy").Stderr, "transferring control")
				if strings.Contains(before, library) || strings.Count(after, "dynamically loaded") != 1 || !strings.Contains(after, library) {
					t.Errorf("before main, the loader says:\n%s\nand after:\n%s", before, after)
				}
			})
		}
	}
}
