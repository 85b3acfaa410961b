//go:build linux && amd64

package bind

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
)

// A library is one of Debian's. Its flags are for tenon bind, and pkg is for pkg-config.
type library struct{ name, headers, pkg, flags string }

// bindLibrary generates a package, and holds it to what the C compiler prints.
func (m module) bindLibrary(l library) (constants, layouts int) {
	args, cflags := strings.Fields(l.headers+" "+l.flags), []string{}
	if l.pkg != "" {
		if m.try("pkg-config", l.pkg).Status != testenv.Success {
			testenv.Missing(m.T, l.pkg)
		}
		args = append(args, "--pkg-config", l.pkg)
		cflags = strings.Fields(m.run("pkg-config", "--cflags", l.pkg))
	}
	return m.compareWithC(m.bind(l.name, args...), strings.Fields(l.headers), cflags...)
}

var real = []library{
	{"sqlite", "sqlite3.h", "sqlite3", "--static --short ^sqlite3_column_"},
	{"zstd", "zstd.h", "libzstd", "--static"},
	{"lua", "lua.h lauxlib.h lualib.h", "lua5.4", "--static"},
	{"png", "png.h", "libpng", "--static"},
	{"xml", "libxml/parser.h libxml/xpath.h", "libxml-2.0", "--static"},
	{"gsl", "gsl/gsl_sf_bessel.h gsl/gsl_complex_math.h gsl/gsl_integration.h gsl/gsl_linalg.h", "gsl", "--static"},
	{"treesitter", "tree_sitter/api.h tree_sitter/parser.h", "tree-sitter", "--static"},
	{"crypto", "openssl/evp.h openssl/bn.h openssl/err.h openssl/rand.h", "libcrypto", "--static"},
}

func TestRealLibraries(t *testing.T) {
	t.Parallel()
	m := newModule(t, testenv.AMD64, "real")
	for _, l := range real {
		constants, layouts := m.bindLibrary(l)
		t.Logf("%s: %d constants, %d sizes and offsets", l.name, constants, layouts)
		if constants < 10 || layouts < 5 {
			t.Errorf("that is too few")
		}
	}
	m.build("vet", "./...")
	m.test()
}

func TestSQLiteForArm64(t *testing.T) {
	t.Parallel()
	root, err := testkernel.Package("libsqlite3-dev:arm64")
	if err != nil {
		testenv.Missing(t, err.Error())
	}
	m := newModule(t, testenv.AMD64, "")
	m.write("sqlite_test.go", string(testenv.Read(t, "testdata/real/sqlite_test.go")))
	m.bind("sqlite", "/usr/include/sqlite3.h", testenv.Library(t, "libsqlite3.a"))
	m.run(command, "bind", "-o", "sqlite", "--goarch", "arm64", "--short", "^sqlite3_column_",
		root+"/usr/include/sqlite3.h", root+"/usr/lib/aarch64-linux-gnu/libsqlite3.a")
	m.test()
	m.machine = testenv.ARM64
	m.compareWithC(m.read("sqlite/tenon_linux_arm64.go"), []string{"sqlite3.h"}, "-I"+root+"/usr/include")
	m.build("vet", "./...")
	m.test()
}

func TestDriverExample(t *testing.T) {
	t.Parallel()
	testenv.Library(t, "libsqlite3.a")
	m := module{t, filepath.Join(t.TempDir(), "example"), testenv.AMD64}
	must.Do(testenv.CopyModule("examples/sqldriver", m.dir))
	m.run("env", "PATH="+filepath.Dir(command)+":"+os.Getenv("PATH"), "go", "generate")
	m.test()
}

var sweep = flag.Bool("sweep", false, "bind the libraries whose packages testdata/sweep.txt lists")

func TestSweep(t *testing.T) {
	if !*sweep {
		t.Skip("needs -sweep")
	}
	for line := range strings.Lines(string(testenv.Read(t, "testdata/sweep.txt"))) {
		fields := strings.Split(strings.TrimSpace(line), " | ")
		if strings.HasPrefix(line, "#") {
			continue
		}
		for _, how := range []string{"--static=false", "--static"} {
			t.Run(fields[0]+how, func(t *testing.T) {
				m := newModule(t, testenv.AMD64, "")
				flags := how + " " + strings.Join(fields[3:], " ")
				constants, layouts := m.bindLibrary(library{"p", fields[2], fields[1], flags})
				m.write("load_test.go", "package user\nimport (\"testing\"; \"user/p\")\n"+
					"func TestLoad(t *testing.T) { if err := p.Load(); err != nil { t.Fatal(err) } }")
				m.build("vet", "./p")
				m.test()
				calls := strings.Count(m.read("p/tenon_linux_amd64.go"), "tenonLibrary.Call")
				t.Logf("%d functions, %d constants, %d sizes and offsets", calls, constants, layouts)
			})
		}
	}
}
