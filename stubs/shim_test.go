//go:build linux && amd64

package stubs_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/stubs"
)

const (
	whole = " -Wl,--whole-archive stubs.a -Wl,--no-whole-archive"
	shim  = " -shared -fPIC -Wl,-z,defs,-z,text,--gc-sections,--version-script=stubs.map" + whole
)

// exportedFunctions returns the names and versions that nm shows.
func (c *toolchain) exportedFunctions(file string) (names []string) {
	for line := range strings.Lines(c.try("nm", "-D", "--defined-only", file).Stdout) {
		if fields := strings.Fields(line); strings.Contains("TWi", fields[1]) {
			names = append(names, fields[2])
		}
	}
	slices.Sort(names)
	return names
}

// Debian's libm has old versions and indirect functions, on both machines.
func TestShimOfLibm(t *testing.T) {
	eachToolchain(t, func(c *toolchain) {
		libm, old := testenv.LibDir+"/libm.so.6", "GLIBC_2.2.5"
		if c.machine == "aarch64" {
			libm, old = "/usr/aarch64-linux-gnu/lib/libm.so.6", "GLIBC_2.17"
		}
		c.write("main.c", `#define _GNU_SOURCE
			#include <dlfcn.h>
			#include <math.h>
			#include <stdio.h>
			/* The old one takes numbers, and the new one their addresses. */
			int old_order(double, double);
			__asm__(".symver old_order, totalorder@GLIBC_2.25");
			int main(int count, char **arguments) {
				double x = count, y = 2;
				Dl_info home;
				dladdr(dlvsym(RTLD_DEFAULT, "exp", "`+old+`"), &home);
				printf("%g %g %d%d%d\n", exp(x), cos(x), totalorder(&x, &y), old_order(x, y), old_order(y, x));
				return home.dli_fname[0] != '/' || __builtin_strstr(home.dli_fname, "linux-gnu/") != 0;
			}`)
		c.cc("-o main main.c -lm")
		oldData := stubs.Omission{Name: "_LIB_VERSION@" + old, Reason: stubs.IsData}
		if leftOut := c.stubs(stubs.Options{Export: true}, libm).LeftOut; !slices.Contains(leftOut, oldData) {
			c.Errorf("it leaves out only %v", leftOut)
		}
		c.cc("-o libm.so.6 -Wl,-soname,libm.so.6" + shim)
		c.expect("main", "2.71828 0.540302 110\n", "")

		got := c.exportedFunctions("libm.so.6")
		want := c.exportedFunctions(libm)
		if !slices.Equal(got, want) || !slices.Contains(got, "exp@"+old) {
			c.Errorf("the shim has %d functions, and libm %d:\n%v", len(got), len(want), got)
		}
		if script := string(testenv.Read(c, c.path("stubs.map"))); !strings.HasPrefix(script, old+" {") {
			c.Errorf("the oldest version is not first: %.40s", script)
		}
	})
}

// One shim stands for two libraries, and has a function of its own in place of one stub.
func TestShimOfTwo(t *testing.T) {
	eachToolchain(t, func(c *toolchain) {
		c.cc("-shared -fPIC -o libslow.so slow.c")
		c.write("two.map", "V2 { global: *; };")
		c.cc("-shared -fPIC -DEDITION=2 -o libtwo.so edition.c -Wl,--version-script=two.map")
		c.write("own.c", "int novelty(void) { return 5; }")
		c.write("main.c", `int is_ready(void), count(void), novelty(void);
			int main(void) { return is_ready() + count() + novelty() != 7; }`)
		c.stubs(stubs.Options{Export: true}, "libslow.so", "libtwo.so")
		c.cc("-o libboth.so own.c" + shim)
		c.cc("-o main main.c -L. -lboth")
		c.expect("main", "[2][-2]", "")
		want := "count@@V2 edition@@V2 farewell@@V2 is_ready novelty@@V2 scale"
		if got := strings.Join(c.exportedFunctions("libboth.so"), " "); got != want {
			c.Errorf("it exports %s", got)
		}
	})
}

// Exported and hidden stubs both bind a name other than their own.
func TestAliases(t *testing.T) {
	eachToolchain(t, func(c *toolchain) {
		c.cc("-shared -fPIC -o libslow.so slow.c")
		c.write("libslow.def", "EXPORTS\na_name_that_is_longer_than_the_slot == is_ready\nx == scale")
		c.write("main.c", `int a_name_that_is_longer_than_the_slot(void); double x(int, double);
			int main(void) { return a_name_that_is_longer_than_the_slot() + x(2, 1.5) != 4; }`)
		for _, export := range []bool{false, true} {
			c.stubs(stubs.Options{Export: export}, "libslow.def")
			c.cc("-o main main.c stubs.a")
			c.expect("main", "", "")
		}
	})
}

// Threads race through a shim, while the real library's constructor calls it too.
func TestShimRace(t *testing.T) {
	eachToolchain(t, func(c *toolchain) {
		c.check(os.Mkdir(c.path("real"), 0o755))
		c.cc("-shared -fPIC -o real/libslow.so -Wl,-soname,libslow.so slow.c")
		c.stubs(stubs.Options{Export: true}, "real/libslow.so")
		c.cc("-o libslow.so -Wl,-soname,libslow.so" + shim)
		c.cc("-o race -DREENTER -rdynamic race.c -L. -lslow")
		c.expect("race", "the constructor sees 0\n64 right\n", "")
	})
}

// A build that says -lmany gets the stubs from a folder that -L names first.
func TestManyFunctions(t *testing.T) {
	const count = 9000
	eachToolchain(t, func(c *toolchain) {
		body := map[string]string{"x86-64": "mov $%d, %%eax; ret", "aarch64": "mov w0, %d; ret"}[c.machine]
		var library, table []byte
		for i := range count {
			library = fmt.Appendf(library, ".globl f%d; f%[1]d: %s\n", i, fmt.Sprintf(body, i))
			table = fmt.Appendf(table, ".quad f%d\n", i)
		}
		c.write("many.s", string(library))
		c.write("table.s", ".data; .p2align 3; .globl table; table:\n"+string(table))
		c.write("main.c", fmt.Sprintf(`extern int (*table[])(void);
			int main(void) { for (int i = 0; i < %d; i++) if (table[i]() != i) return 1; }`, count))
		c.cc("-shared -Wa,--noexecstack -o libmany.so many.s")
		c.stubs(stubs.Options{}, "libmany.so")
		c.check(os.Mkdir(c.path("lazy"), 0o755))
		c.check(os.Rename(c.path("stubs.a"), c.path("lazy/libmany.a")))
		c.cc("-no-pie -Wa,--noexecstack -o main main.c table.s -Llazy -L. -lmany")
		c.expect("main", "", "")
		if dynamic := c.try("readelf", "-d", "main").Stdout; strings.Contains(dynamic, "libmany") {
			c.Errorf("its dynamic section is:\n%s", dynamic)
		}
	})
}

func TestClasses(t *testing.T) {
	eachToolchain(t, func(c *toolchain) {
		c.cc("-shared -fPIC -DLIBRARY -o libclasses.so classes.cc")
		leftOut := c.stubs(stubs.Options{}, "libclasses.so").LeftOut
		for _, want := range []stubs.Omission{
			{Name: "made", Reason: stubs.IsData},
			{Name: "_ZTV6Square", Reason: stubs.IsVtable},
			{Name: "_ZTT6Square", Reason: stubs.IsVtable},
			{Name: "_ZTI5Fault", Reason: stubs.IsTypeInfo},
			{Name: "_ZTS5Fault", Reason: stubs.IsTypeInfo},
		} {
			if !slices.Contains(leftOut, want) {
				c.Errorf("%v is not among %v", want, leftOut)
			}
		}
		c.cc("-o main classes.cc stubs.a")
		c.expect("main", "0 4 fault\n", "")
		refusal := c.try(c.triple+"-g++", "-DINLINE", "classes.cc", "stubs.a").Stderr
		if !strings.Contains(refusal, "undefined reference to `vtable for Square'") {
			c.Errorf("with an inline constructor, the linker says %q", refusal)
		}
	})
}
