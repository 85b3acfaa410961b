//go:build linux && amd64

package main

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

// observeIn runs a command in an empty folder, and returns the files that it leaves too.
func observeIn(t *testing.T, command ...string) (testenv.Outcome, map[string]string) {
	cmd := exec.Command("timeout", append([]string{"300"}, command...)...)
	cmd.Dir = t.TempDir()
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir()} // the js port has little room for more
	outcome := must.Get(testenv.Observe(cmd))
	files := map[string]string{}
	for _, entry := range must.Get(os.ReadDir(cmd.Dir)) {
		files[entry.Name()] = string(testenv.Read(t, filepath.Join(cmd.Dir, entry.Name())))
	}
	return outcome, files
}

// Go's js port takes the paths that macOS and Windows do: none of the files for Linux.
func TestAnotherSystemGivesTheSameOutput(t *testing.T) {
	testenv.Need(t, "node", "bash")
	wasm := filepath.Join(t.TempDir(), "tenon.wasm")
	testenv.Run(t, "env", "GOOS=js", "GOARCH=wasm", "go", "build", "-o", wasm, ".")
	runner := filepath.Join(strings.TrimSpace(testenv.Run(t, "go", "env", "GOROOT")), "lib/wasm/go_js_wasm_exec")

	const symvers = "0x5c1e77a0\tmodule_layout\tvmlinux\tEXPORT_SYMBOL\t\n0x1\t_printk\tvmlinux\tEXPORT_SYMBOL\t\n"
	inputs := map[string]string{
		"plugin": testenv.Compile(t, "gcc -O2 -g -fPIC", "plugin.c", `
			unsigned long adler32(unsigned long, const char *, unsigned), host(void);
			long dyncode_entry(const char *s) { return adler32(1, s, host()); }`),
		"host":    testenv.Write(t, "host.map", []byte("0000000000401000 T host\n")),
		"archive": testenv.Library(t, "libz.a"),
		"shared":  testenv.Library(t, "libz.so.1"),
		"module":  must.Get(filepath.Abs("demo/kmod/sensor.ko")),
		"symvers": testenv.Write(t, "Module.symvers", []byte(symvers)),
	}
	for _, c := range []struct {
		line, status string
		files        int
	}{
		{"link --base 0x800000 --symbols $host --format elf -o out $plugin $archive", testenv.Success, 2},
		{"inspect $archive", testenv.Success, 0},
		{"stubs -o out.a --header out.h $shared", testenv.Success, 2},
		{"flat --target x86_64-linux-gnu -o out $plugin $archive", testenv.Success, 2},
		{"kmod check --kernel $symvers $module", "exit status 1", 0},
	} {
		args := strings.Fields(c.line)
		for i := range args {
			args[i] = os.Expand(args[i], func(name string) string { return inputs[name] })
		}
		t.Run(args[0], func(t *testing.T) {
			want, wantFiles := observeIn(t, append([]string{binary}, args...)...)
			if want.Status != c.status || len(wantFiles) != c.files {
				t.Fatalf("on Linux it wrote %d files, and gave %+v", len(wantFiles), want)
			}
			got, gotFiles := observeIn(t, append([]string{"bash", runner, wasm}, args...)...)
			if got != want {
				t.Errorf("it gave %+v\non Linux, %+v", got, want)
			}
			if !maps.Equal(gotFiles, wantFiles) {
				t.Error("its files differ from those written on Linux")
			}
		})
	}
}
