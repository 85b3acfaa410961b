package testkernel

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Headers returns a folder to build modules against, as in make -C.
func (k *Kernel) Headers() (string, error) {
	const parts = `linux-(headers|kbuild|base)-[^ ,\n]+`
	name := "linux-headers-" + k.Release
	dir, err := cached(k.Release+".build", func(dir string) error {
		if err := unpackWithParts(dir, qualified(name, k.Release), parts); err != nil {
			return err
		}
		// Debian's Makefile names its other half by an absolute path, which has to outlast
		// any link that a test reaches the cache through.
		dir, err := filepath.EvalSymlinks(dir)
		if err != nil {
			return err
		}
		_, err = output(dir, "sed", "-i", `s|\([ =]\)/usr/src/|\1`+dir+"/usr/src/|", "usr/src/"+name+"/Makefile")
		return err
	})
	return filepath.Join(dir, "usr/src", name), err
}

// Make runs kbuild on a folder of sources. The arguments go to make, as in
// "KBUILD_MODPOST_WARN=1".
func (k *Kernel) Make(dir string, args ...string) error {
	headers, err := k.Headers()
	if prefix := k.Tool(""); prefix != "" {
		args = append(args, "ARCH="+architectureOf(k.Release), "CROSS_COMPILE="+prefix)
	}
	if err == nil {
		args = append([]string{"-s", "-j2", "-C", headers, "M=" + dir, "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules"}, args...)
		_, err = output(dir, "make", args...)
	}
	return err
}

// Build writes sources, by file name, to a new folder and builds them there. Unless
// a Kbuild is among them, each NAME.c becomes NAME.ko. It returns the folder.
func (k *Kernel) Build(t testing.TB, sources map[string]string, makeArgs ...string) string {
	t.Helper()
	dir, kbuild := t.TempDir(), ""
	write := func(name, content string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	for name, content := range sources {
		write(name, content)
		if stem, ok := strings.CutSuffix(name, ".c"); ok {
			kbuild += "obj-m += " + stem + ".o\n"
		}
	}
	if sources["Kbuild"] == "" {
		write("Kbuild", kbuild)
	}
	if err := k.Make(dir, makeArgs...); err != nil {
		t.Fatal(err)
	}
	return dir
}
