//go:build linux && amd64

// These tests are of the repository itself, and each works on a copy.
package repository_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

// enterCopy moves the test into a copy of the sources, without their history.
func enterCopy(t *testing.T) {
	t.Chdir(t.TempDir())
	testenv.Run(t, "sh", "-ec", `tar -C "$0" --anchored --exclude=./.git --exclude=./.tools --exclude=./dist \
		--exclude=./tenon -c . | tar -x`, testenv.Root())
}

func commitAll(t *testing.T) {
	testenv.Run(t, "git", "init", "-q")
	testenv.Run(t, "git", "add", "-A")
	testenv.Run(t, "git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-qm", "All")
}

// takeObjects removes the compiled files, and returns their contents.
func takeObjects(t *testing.T) map[string][]byte {
	objects := map[string][]byte{}
	must.Do(filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !slices.Contains([]string{".o", ".a", ".ko"}, filepath.Ext(path)) {
			return err
		}
		objects[path] = testenv.Read(t, path)
		return os.Remove(path)
	}))
	return objects
}

func TestEmbeddedObjectsMatchTheirSources(t *testing.T) {
	testenv.Need(t, "x86_64-linux-gnu-gcc", "aarch64-linux-gnu-gcc", "mipsel-linux-gnu-gcc", "clang-19", "llvm-ar-19",
		"arm-none-eabi-gcc", "riscv64-unknown-elf-gcc")
	enterCopy(t)
	committed := takeObjects(t)
	testenv.Run(t, "go", "generate", "./...")
	rebuilt := takeObjects(t)
	if len(committed) == 0 || len(rebuilt) != len(committed) {
		t.Errorf("%d objects are committed, and make generate builds %d", len(committed), len(rebuilt))
	}
	for path, content := range committed {
		if !bytes.Equal(content, rebuilt[path]) {
			t.Errorf("%s is not what its sources give; run make generate", path)
		}
	}
}

func TestRenamedModuleInstallsFromGit(t *testing.T) {
	// With .git in the path, go asks no web server where the repository is.
	const module = "example.invalid/team/fit.git"
	enterCopy(t)
	testenv.Run(t, "go", "mod", "download")
	downloads := filepath.Join(strings.TrimSpace(testenv.Run(t, "go", "env", "GOMODCACHE")), "cache", "download")
	testenv.Run(t, "make", "rename", "MODULE=example.invalid/first")
	testenv.Run(t, "make", "rename", "MODULE="+module)
	left := testenv.Try(t, "grep", "-rl", "--exclude-dir=repository", "example.invalid/first", ".")
	if left.Stdout != "" {
		t.Errorf("the former path is still in\n%s", left.Stdout)
	}
	if !bytes.Contains(testenv.Read(t, "docs/weak-updates.md"), []byte("`"+module+"/kmod/weak`")) {
		t.Error("the docs do not have the new path")
	}
	testenv.Run(t, "go", "list", "-deps", "-test", "./...")
	t.Setenv("CGO_ENABLED", "0")
	testenv.Run(t, "go", "test", "-trimpath", "-vet=off", "-run=ImportsPointDown", ".")
	testenv.Run(t, "go", "build", "-trimpath", "-o", os.DevNull, "./bench") // Func.Call links only by the right name
	commitAll(t)

	scratch := t.TempDir()
	config := "[protocol]\nallow = never\n[protocol \"file\"]\nallow = always\n" +
		"[url \"file://" + must.Get(os.Getwd()) + "\"]\n" +
		"insteadOf = https://" + strings.TrimSuffix(module, ".git") + "\n"
	t.Chdir(scratch)
	testenv.Run(t, "env", "GIT_CONFIG_GLOBAL="+testenv.Write(t, "gitconfig", []byte(config)),
		"GOPROXY=file://"+downloads, "GONOPROXY="+module, "GOSUMDB=off", "GOFLAGS=-modcacherw",
		"GOMODCACHE="+filepath.Join(scratch, "modules"), "GOBIN="+scratch,
		"go", "install", "-trimpath", module+"/cmd/tenon@latest")
	if out := testenv.Run(t, "./tenon", "demo"); !strings.Contains(out, "Go calls C") {
		t.Errorf("the demo printed %s", out)
	}
}

func TestOnlyNewLinesAreHeldTo120Columns(t *testing.T) {
	script := testenv.Read(t, filepath.Join(testenv.Root(), ".ci/line-lengths"))
	t.Chdir(t.TempDir())
	line := func(letter string, width int) string { return "\t// " + strings.Repeat(letter, width-7) + "\n" }
	must.Do(os.Mkdir(".ci", 0o755))
	must.Do(os.WriteFile(".ci/line-lengths", script, 0o755))
	must.Do(os.WriteFile("a.go", []byte(line("o", 130)), 0o644))
	testenv.Run(t, ".ci/line-lengths")
	commitAll(t)
	must.Do(os.WriteFile("b.go", []byte(line("o", 130)+line("µ", 120)+line("n", 121)), 0o644))
	got := testenv.Try(t, ".ci/line-lengths")
	if got.Status != "exit status 1" || got.Stdout != "b.go:3: 121 columns, expected at most 120\n" {
		t.Errorf("got %+v", got)
	}
}
