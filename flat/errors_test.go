//go:build linux && amd64

package flat_test

import (
	"regexp"
	"strings"
	"testing"

	"tenon/flat"
	"tenon/internal/testenv"
)

func refusal(t *testing.T, options flat.Options, want string, files ...string) {
	t.Helper()
	testenv.Need(t, clang)
	options.Compiler = clang
	if image, err := flat.Build(options, files...); err == nil || image != nil || !regexp.MustCompile("(?s)"+want).MatchString(err.Error()) {
		t.Errorf("got %v\nwant %s", err, want)
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	const (
		arm   = "aarch64-linux-gnu"
		entry = "int dyncode_entry(void) "
		uses  = "{ void f(void); f(); return 0; }"
	)
	for name, c := range map[string]struct{ target, source, want string }{
		"static entry":   {linux, "static " + entry + "{ return 0; }", `p.c: no entry function`},
		"variable entry": {linux, "int dyncode_entry;", `dyncode_entry is not a function`},
		"one hash": {linux, "int f(void), __f(void);" + entry + "{ return f() + __f(); }",
			`2 imports have the same hash.*\n  f +needed by dyncode_entry \(.text\+0x\w+\)\n  __f +needed`},
		"absolute in code":  {linux, "int v;" + entry + `{ __asm__("movabs $v, %rax"); return 0; }`, `.text\+0x\w+: relocation R_X86_64_64 against v puts an absolute address in code`},
		"absolute in moves": {arm, "int v;" + entry + `{ __asm__("movz x0, :abs_g0_nc:v"); return 0; }`, `.text\+0x\w+: .* against v puts an absolute address in code`},
		"narrow address":    {linux, `int v; __asm__(".data; .long v");` + entry + "{ return 0; }", `.data\+0x0: .* against v .*narrow field`},
		"import by rip":     {linux, entry + `{ __asm__("mov v(%rip), %eax"); return 0; }`, `.text\+0x\w+: .* against v reaches an import in a way that cannot be redirected`},
		"import by adrp":    {arm, entry + `{ __asm__("adrp x0, v"); return 0; }`, `.text\+0x\w+: .* against v reaches an import in a way that cannot be redirected`},
		"unknown relocation": {linux, entry + `{ __asm__(".reloc ., R_X86_64_COPY, dyncode_entry; .quad 0"); return 0; }`,
			`.text\+0x\w+: relocation R_X86_64_COPY against dyncode_entry .*not supported`},
		"destructor":   {linux, "void f(void); __attribute__((destructor)) void bye(void) { f(); }" + entry + uses, `bye is a destructor`},
		"ifunc":        {linux, `static void *pick(void) { return 0; } int g(void) __attribute__((ifunc("pick")));` + entry + "{ return g(); }", `indirect function`},
		"too large":    {linux, "char big[1 << 29];" + entry + "{ return 0; }", `the limit is 256 MiB`},
		"long double":  {arm, "long double dyncode_entry(long double x) { return x * x; }", `arithmetic that tenon does not supply\n  __multf3 +needed by dyncode_entry`},
		"variadic":     {linux, "int dyncode_entry(int n, ...)" + uses, `dyncode_entry is variadic`},
		"wide integer": {linux, "int dyncode_entry(__int128 n)" + uses, `parameter __int128 n; pass a pointer`},
		"huge value":   {linux, "struct s { char c[4000]; }; int dyncode_entry(struct s s)" + uses, `takes 4000 bytes on the stack`},
		"convention":   {linux, "__attribute__((ms_abi)) int dyncode_entry(int n)" + uses, `calling convention of its own`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			refusal(t, flat.Options{Target: c.target}, c.want, testenv.Write(t, "p.c", []byte(c.source)))
		})
	}
}

func TestThreadLocalsAreRefused(t *testing.T) {
	t.Parallel()
	eachTarget(t, func(t *testing.T, target string) {
		for _, storage := range []string{"", "extern "} {
			source := testenv.Write(t, "p.c", []byte(storage+"_Thread_local int mine; int dyncode_entry(void) { return mine++; }"))
			refusal(t, flat.Options{Target: target}, `p.c: .*mine needs thread-local storage`, source)
		}
	})
}

func TestHeaderRules(t *testing.T) {
	t.Parallel()
	including := func(names ...string) string {
		return testenv.Write(t, "p.c", []byte("#include <"+strings.Join(names, ">\n#include <")+">\nvoid dyncode_entry(void) {}"))
	}
	eachTarget(t, func(t *testing.T, target string) {
		refusal(t, flat.Options{Target: target}, `kernel.h> is for kernel context; build with Options.Context kernel`,
			including("neverc/dyncode/kernel.h"))
		build(t, flat.Options{Target: target}, including("stdio.h", "string.h", "stdlib.h", "stddef.h", "stdint.h"))

		kernel := flat.Options{Target: target, Context: flat.Kernel, CompilerFlags: []string{"-I/usr/include"}}
		refused := []string{"windows.h", "unistd.h", "fcntl.h", "sys/stat.h", "sys/mman.h"}
		refusal(t, kernel, strings.Join(refused, "> is for programs.*"), including(refused...))
		kernel.CompilerFlags = []string{"-Wall", "-Wextra"}
		build(t, kernel, including("neverc/dyncode/kernel.h", "string.h", "stdlib.h", "stddef.h", "stdint.h"))
	})
}
