package test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

// linkShared builds a shared object at a path.
func linkShared(t testing.TB, path, source string, flags ...string) string {
	t.Helper()
	driver, name := "gcc", "shared.c"
	if strings.Contains(source, `extern "C"`) {
		driver, name = "g++", "shared.cc"
	}
	testenv.Need(t, driver)
	args := []string{"-shared", "-fPIC", "-o", path, testenv.Write(t, name, []byte(source))}
	testenv.Run(t, driver, append(args, flags...)...)
	return path
}

func sharedC(t testing.TB, source string, flags ...string) string {
	t.Helper()
	return linkShared(t, filepath.Join(t.TempDir(), "plugin.so"), source, flags...)
}

// viaDlopen opens each file in a C program, and returns what each one's entry gives.
func viaDlopen(t testing.TB, paths ...string) string {
	t.Helper()
	return testenv.Run(t, linkC(t, `
		#include <dlfcn.h>
		#include <stdio.h>
		int main(int argc, char **argv) {
			while (*++argv) printf("%d ", ((int (*)(void))dlsym(dlopen(*argv, RTLD_NOW), "entry"))());
		}`), paths...)
}

func linkC(t testing.TB, source string) string {
	t.Helper()
	object := compileC(t, source)
	testenv.Run(t, "gcc", "-o", object+".linked", object)
	return object + ".linked"
}

// asDlopen loads each file by itself, and requires what dlopen gives.
func asDlopen(t *testing.T, l *tenon.Loader, paths ...string) (modules []*tenon.Module) {
	t.Helper()
	got := ""
	for _, path := range paths {
		m := must.Get(l.Load(path))
		modules = append(modules, m)
		got += fmt.Sprint(callInt(t, m, "entry"), " ")
	}
	equal(t, got, viaDlopen(t, paths...))
	return modules
}

func TestPluginsKeepTheirOwnSymbols(t *testing.T) {
	const source = `int helper(void) { return N; } int counter = N * 10; __thread int local = N * 100;
		int entry(void) { return helper() + counter + local; }`
	modules := asDlopen(t, newLoader(t), sharedC(t, source, "-DN=1"), sharedC(t, source, "-DN=2"))
	must.Do(modules[0].Unload())
	equal(t, callInt(t, modules[1], "entry"), 222)
}

func TestDependenciesComeBeforeStrangers(t *testing.T) {
	dir := t.TempDir()
	const user = `int value(void); int entry(void) { return value(); }`
	linkShared(t, dir+"/libdep.so", `int value(void) { return 2; }`)
	asDlopen(t, newLoader(t), sharedC(t, `int value(void) { return 1; } int entry(void) { return value(); }`),
		sharedC(t, user, "-L"+dir, "-ldep", "-Wl,-rpath,"+dir), sharedC(t, user, "-L"+dir, "-ldep", "-Wl,-rpath,"+dir))
}

func TestConstantsOfTemplatesDoNotTiePlugins(t *testing.T) {
	const source = "#include <string>\nextern \"C\" int entry() { return std::to_string(12345).size(); }"
	must.Do(asDlopen(t, newLoader(t), sharedC(t, source), sharedC(t, source))[0].Unload())
}

func TestAnAllocatorServesOnlyItsDependants(t *testing.T) {
	dir, l := t.TempDir(), newLoader(t)
	linkShared(t, dir+"/liballoc.so", `static char pool[99]; static int calls;
		void *malloc(unsigned long n) { calls++; return pool; } void free(void *p) { calls++; }
		int entry(void) { return calls; } int count(void) { return calls; }`)
	const user = `void *malloc(unsigned long), free(void *); int count(void);
		int entry(void) { free(malloc(1)); return count(); }`
	const stranger = `char *strdup(const char *); void free(void *); int entry(void) { free(strdup("x")); return 0; }`
	allocator := asDlopen(t, l, dir+"/liballoc.so", sharedC(t, stranger, "-fno-builtin"))[0]
	callInt(t, must.Get(l.Load(testenv.Compile(t, "gcc -fno-builtin", "stranger.c", stranger))), "entry")
	equal(t, callInt(t, allocator, "entry"), 0)
	equal(t, callInt(t, must.Get(l.Load(sharedC(t, user, "-fno-builtin", "-L"+dir, "-lalloc"))), "entry"), 2)
}

func TestRunPaths(t *testing.T) {
	for _, tags := range []string{"--enable-new-dtags", "--disable-new-dtags"} {
		deps, plugins := t.TempDir(), t.TempDir()
		inner := []string{"-L" + deps, "-linner"}
		if tags == "--enable-new-dtags" { // only the old kind is inherited
			inner = append(inner, "-Wl,-rpath,${ORIGIN}/../"+filepath.Base(deps))
		}
		middle := t.TempDir()
		linkShared(t, deps+"/libinner.so", `int inner(void) { return 7; }`)
		linkShared(t, middle+"/libmiddle.so", `int inner(void); int middle(void) { return inner(); }`, inner...)
		path := "$ORIGIN/../" + filepath.Base(middle) + ":$ORIGIN/../" + filepath.Base(deps)
		const plugin = `int middle(void); int entry(void) { return middle(); }`
		asDlopen(t, newLoader(t), linkShared(t, plugins+"/p.so", plugin,
			"-L"+middle, "-lmiddle", "-Wl,"+tags+",-rpath,"+path))
	}
}

func TestTheCLibraryIsThereOnce(t *testing.T) {
	for _, name := range []string{"libc.so.6", "libc.so"} { // the second is a linker script
		l := newLoader(t)
		c := must.Get(l.Load(testenv.Library(t, name)))
		found := bind[func(uintptr, string) uint64](t, c, "dlsym")
		for _, symbol := range []string{"free", "strlen", "stdout"} {
			equal(t, must.Get(c.Lookup(symbol)).Addr, found(0, symbol))
		}
		bind[func(uintptr)](t, c, "free")(bind[func(string) uintptr](t, c, "strdup")("x"))
		text := make([]byte, 9)
		bind[func([]byte, uint, string, ...any)](t, c, "snprintf")(text, 9, "%.1f", 2.5)
		equal(t, cText(&text[0]), "2.5")
		tenon.OnThread(func(thread tenon.Thread) {
			bind[func(int32)](t, c, "close")(-1)
			equal(t, thread.Errno().Error(), "bad file descriptor")
		})
		copied := testenv.Read(t, testenv.Library(t, "libc.so.6"))
		fails(t, errorOf(l.LoadBytes("c.so", copied)), nil, "only once")
		fails(t, errorOf(l.Load(testenv.Write(t, "libc.so.6", copied))), nil, "only once")
	}
}

func TestCxxRuntimeByPath(t *testing.T) {
	l := newLoader(t)
	must.Get(l.Load(testenv.Library(t, "libstdc++.so.6"), testenv.Library(t, "libgcc_s.so.1")))
	m := must.Get(l.Load(testenv.Compile(t, "g++", "throw.cc", `
		#include <mutex>
		#include <string>
		std::once_flag once;
		extern "C" int entry() {
			std::call_once(once, [] {});
			try { return std::stoi("x"); } catch (std::exception &) { return 5; }
		}`)))
	equal(t, callInt(t, m, "entry"), 5)
}

func TestALibraryIsTheSameByAnyName(t *testing.T) {
	dir := t.TempDir()
	const count = `int count(void) { static int n; return ++n; }`
	const user = `int count(void); int entry(void) { return count(); }`
	path := linkShared(t, dir+"/libonce.so", count)
	l := newLoader(t, tenon.WithLibraries("once"), tenon.WithLibraryPath(dir))
	equal(t, callInt(t, loadC(t, l, user), "entry"), 1)
	equal(t, callInt(t, must.Get(l.Load(sharedC(t, user, "-L"+dir, "-lonce"))), "entry"), 2)
	equal(t, callInt(t, must.Get(newLoader(t).Load(path)), "count"), 3)

	// The other way round, the system's loader cannot be given tenon's copy.
	must.Get(l.Load(linkShared(t, dir+"/libearly.so", count)))
	linkShared(t, dir+"/liblate.so", user, "-L"+dir, "-learly", "-Wl,-rpath,"+dir)
	fails(t, errorOf(tenon.New(tenon.WithLibraries("late"), tenon.WithLibraryPath(dir))), nil, "two copies")
}

func TestLinkerScriptByPath(t *testing.T) {
	l := newLoader(t)
	equal(t, must.Get(l.Load(testenv.Library(t, "libncurses.so"))).ID(), "libncurses.so.6")
	version := bind[func() string](t, l.Find("libtinfo.so.6"), "curses_version")()
	equal(t, strings.HasPrefix(version, "ncurses 6"), true)
}

func TestRoots(t *testing.T) {
	const two = `int a(void) { return 1; } int b(void) { return 2; }`
	hidden := testenv.Compile(t, "gcc -fvisibility=hidden", "a.c", two)
	archive := filepath.Join(t.TempDir(), "hidden.a")
	testenv.Run(t, "ar", "rcs", archive, hidden, compileC(t, `int missing(void); int c(void) { return missing(); }`))
	l := newLoader(t)
	fails(t, errorOf(l.Load(archive)), tenon.ErrUndefined, "missing")
	m := must.Get(l.LoadWith(tenon.LoadOptions{Roots: []string{"a"}}, tenon.File(archive)))
	equal(t, callInt(t, m, "a"), 1)
	fails(t, errorOf(m.Func("b")), tenon.ErrUndefined, "hidden")
	fails(t, errorOf(l.LoadWith(tenon.LoadOptions{Roots: []string{"z"}}, tenon.File(archive))), tenon.ErrUndefined, "z")
}

func TestRootsOfGnuTLS(t *testing.T) {
	var paths []string
	var sources []tenon.Source
	for _, name := range []string{"gnutls", "hogweed", "nettle", "gmp", "tasn1", "idn2"} {
		paths = append(paths, testenv.Library(t, "lib"+name+".a"))
		sources = append(sources, tenon.File(paths[len(paths)-1]))
	}
	main := compileC(t, `int printf(const char *, ...); char *gnutls_check_version(char *);
		int main(void) { printf("%s", gnutls_check_version(0)); }`)
	testenv.Run(t, "gcc", append(append([]string{"-o", main + ".linked", main}, paths...),
		"-lp11-kit", "-l:libunistring.so.2")...)
	l := newLoader(t, tenon.WithLibraries("p11-kit", "unistring"))
	m := must.Get(l.LoadWith(tenon.LoadOptions{Roots: []string{"gnutls_check_version"}}, sources...))
	equal(t, bind[func(*byte) string](t, m, "gnutls_check_version")(nil), testenv.Run(t, main+".linked"))
}

func TestValuesThatCWouldMisread(t *testing.T) {
	m := loadC(t, newLoader(t), `int length(const char *s, ...) { return __builtin_strlen(s); }`)
	for _, fn := range []any{new(func([][2]string)), new(func([][]byte)), new(func(*string)), new(func([]any))} {
		fails(t, m.Bind("length", fn), nil, "whose elements C cannot read")
	}
	length := bind[func(string, ...any) int32](t, m, "length")
	equal(t, length("ends\x00"), 4)
	fails(t, panicOf(func() { length("a\x00b") }), nil, "NUL at byte 1 of 3")
	fails(t, panicOf(func() { length("", "a\x00b") }), nil, "NUL at byte 1 of 3")
	fails(t, panicOf(func() { length("", [][]byte{nil}) }), nil, "cannot cross to C")
}
