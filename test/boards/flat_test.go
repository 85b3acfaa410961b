//go:build linux && amd64

package boards

import (
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tenon/flat"
	"tenon/internal/testenv"
)

func TestExampleReplacesItsPlugin(t *testing.T) {
	each(t, all, func(b bench) {
		b.expect(b.make(), "host: running a plugin in slot 0\nHello from a plugin.\nhost: it returned 0\n"+
			"host: running a plugin in slot 1\nThe average is 22.\nhost: it returned 3\n")
		if size := len(testenv.Read(b, b.path("hello.bin"))); size >= 1024 {
			b.Errorf("a plugin with one import takes %d bytes", size)
		}
	})
}

func (b bench) options(flags ...string) flat.Options {
	flags = slices.Concat(b.abiFlags(), []string{"-I" + testdata("")}, flags)
	return flat.Options{Target: b.Target, Compiler: "clang-19", CompilerFlags: flags}
}

// plugin builds an image, as NAME.h.
func (b bench) plugin(name string, options flat.Options, files ...string) {
	b.Helper()
	image, err := flat.Build(options, files...)
	if err != nil {
		b.Fatal(err)
	}
	b.write(name+".h", string(image.Header(name)))
}

func TestHelpersAgreeWithThisProcessor(t *testing.T) {
	each(t, slices.Concat(all, withFloats), func(b bench) {
		b.plugin("plugin", b.options("-Oz"), testdata("arithmetic.c"))
		native := "gcc -O1 -DNATIVE -o native " + testdata("arithmetic_host.c")
		if !strings.HasSuffix(b.ID, "64") {
			native += " -DNARROW"
		}
		b.command(native)
		b.expect(b.boot(testdata("arithmetic_host.c")), b.run(b.path("native")))
	})
}

func TestPluginsFromOtherCompilers(t *testing.T) {
	each(t, usual, func(b bench) {
		// Without -g, so that the entry's parameters are assumed.
		b.command(b.GCC + " -c -Os -fPIC -ffreestanding -o gcc.o " + testdata("state.c"))
		b.plugin("first", b.options(), b.path("gcc.o"), b.RunGCC(b, "-print-libgcc-file-name"))
		old := b.options("-O0")
		old.Compiler = "clang-14"
		testenv.Need(b, old.Compiler)
		b.plugin("second", old, testdata("state.c"))
		const once = "-2 constructed one 17 two 28 three 39 \n"
		b.expect(b.boot(testdata("state_host.c")), strings.Repeat(once, 4))
	})
}

func TestZlibRunsAsAPlugin(t *testing.T) {
	each(t, []testenv.Board{testenv.CortexM4F, testenv.RV32, testenv.RV64}, func(b bench) {
		files := append(testenv.Zlib(b), testdata("zlib.c"))
		b.plugin("plugin", b.options("-O1", "-DZ_SOLO", "-w", "-I"+filepath.Dir(files[0])), files...)
		text := make([]byte, 50000)
		for i := range text {
			text[i] = byte(i * i / 97 % 23)
		}
		b.expect(b.boot(testdata("zlib_host.c")), strings.Repeat(fmt.Sprintln(crc32.ChecksumIEEE(text)>>1), 2))
	})
}

// Each entry checks its arguments, which the start code has had to move past the resolver.
func TestRandomSignatures(t *testing.T) {
	types := strings.Fields("i8 u16 i32 i64 f32 f64 pointer bytes3 ints2 ints3 ints5 mixed floats2 doubles3")
	each(t, slices.Concat(all, withFloats), func(b bench) {
		random, types := rand.New(rand.NewPCG(20, uint64(len(b.GCC)))), types
		if len(b.abiFlags()) > 1 {
			types = slices.DeleteFunc(slices.Clone(types), func(name string) bool { return name == "floats2" })
		}
		const count = 16
		plugin, host, calls := `#include "types.h"`+"\n", `#include "host.h"`+"\n"+`#include "types.h"`+"\n", ""
		for n := range count {
			result := types[(n+count)%len(types)]
			var parameters, arguments, checks []string
			for i := range 1 + random.IntN(14) {
				kind := types[random.IntN(len(types))]
				if n%4 == 3 && i > 0 {
					kind = []string{"f32", "f64", "f64", kind}[random.IntN(4)] // until their registers run out
				}
				parameters = append(parameters, fmt.Sprintf("%s p%d", kind, i))
				arguments = append(arguments, fmt.Sprintf("make_%s(%d)", kind, i))
				checks = append(checks, fmt.Sprintf("is_%s(p%d, %[2]d)", kind, i))
			}
			plugin += fmt.Sprintf("%s f%d(%s) { return make_%[1]s(echo(%[4]s)); }\n",
				result, n, strings.Join(parameters, ", "), strings.Join(checks, " + "))
			host += fmt.Sprintf("#include \"f%d.h\"\n", n)
			calls += fmt.Sprintf(`{ %s (*f)(void *, void *, %s) = LOAD(f%d, %[3]d %% 2);
				for (int i = 0; i < 2; i++) print(is_%[1]s(f(resolve, echo, %[4]s), %d) ? "." : "(f%[3]d)"); }`+"\n",
				result, strings.Join(parameters, ", "), n, strings.Join(arguments, ", "), len(arguments))
		}
		object, err := flat.Compile(b.options("-g", "-Oz"), b.write("entries.c", plugin))
		if err != nil {
			b.Fatal(err)
		}
		for n := range count {
			options := b.options()
			options.Entry = fmt.Sprint("f", n)
			b.plugin(options.Entry, options, b.write("entries.o", string(object)))
		}
		host += "int echo(int n) { return n; }\nint main(void) {\n" + calls + "}\n"
		b.expect(b.boot(b.write("host.c", host)), strings.Repeat(".", 2*count))
	})
}

func TestMissingImportGivesMinusTwo(t *testing.T) {
	each(t, slices.Concat(all, withFloats), func(b bench) {
		host, calls := `#include "host.h"`+"\n", ""
		for n, result := range []string{"signed char", "unsigned short", "int", "long long", "float", "double"} {
			name := fmt.Sprint("f", n)
			source := "int absent(void); " + result + " dyncode_entry(void) { return absent(); }"
			b.plugin(name, b.options(), b.write("p.c", source))
			host += `#include "` + name + ".h\"\n"
			calls += fmt.Sprintf(`print(((%s (*)(void *, void *))LOAD(%s, 0))(resolve, 0) == (%[1]s)-2 ? "." : "x");`,
				result, name)
		}
		b.expect(b.boot(b.write("host.c", host+"int main(void) {"+calls+"}")), "......")
	})
}

// With its own resolver an entry is jumped to after binding, and without imports at once.
func TestEntriesThatNeedNoMoves(t *testing.T) {
	const parameters = "void *(*resolver)(uint64_t, void *), void *cookie, " +
		"int a, NUMBER x, int b, int c, int d, int e, int f, int g"
	each(t, slices.Concat(all, withFloats), func(b bench) {
		contexts := []flat.Context{flat.User}
		if b.Board == testenv.CortexA53 {
			contexts = append(contexts, flat.Kernel)
		}
		for _, context := range contexts {
			number := map[flat.Context]string{flat.User: "float", flat.Kernel: "long"}[context]
			head := "#include <stdint.h>\n#define NUMBER " + number
			options := b.options()
			options.Context, options.PageSize = context, 32
			for name, echo := range map[string]string{"bound": "int echo(int);", "alone": "#define echo"} {
				source := fmt.Sprintf("%s\n%s\nNUMBER main(%s) { return echo(a + 10 * f + 100 * g) == 761 ? x : 0; }",
					head, echo, parameters)
				b.plugin(name, options, b.write("p.c", source))
			}
			b.expect(b.boot(b.write("host.c", head+`
				#include "host.h"
				#include "bound.h"
				#include "alone.h"
				int echo(int n) { return n; }
				int main(void) {
					for (int i = 0; i < 4; i++) {
						NUMBER (*entry)(`+parameters+`) = i < 2 ? LOAD(bound, i) : LOAD(alone, i - 2);
						print(entry(resolve, echo, 1, 42, 2, 3, 4, 5, 6, 7) == 42 ? "." : "x");
					}
				}`)), "....")
		}
	})
}
