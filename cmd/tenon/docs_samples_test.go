//go:build linux && amd64

package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
)

// samples are the real files that pages speak of, and do not make themselves.
var samples = map[string]func(t *testing.T) string{
	"linux-image-6.1.deb":  func(t *testing.T) string { return must.Get(testkernel.Get(t, "6.1").Deb()) },
	"linux-image-6.12.deb": func(t *testing.T) string { return must.Get(testkernel.Get(t, "6.12").Deb()) },
	"vmlinuz-6.1":          func(t *testing.T) string { return testkernel.Get(t, "6.1").Image() },
	"dm-writeboost.ko": func(t *testing.T) string {
		k, dir := testkernel.Get(t, "6.1"), t.TempDir()
		sources := must.Get(filepath.Glob(must.Get(testkernel.Package("dm-writeboost-dkms")) + "/usr/src/*"))[0]
		must.Do(os.CopyFS(dir, os.DirFS(sources)))
		must.Do(k.Make(dir, "KCFLAGS=-g0"))
		return dir + "/dm-writeboost.ko"
	},
}

// addSamples copies those that a command names, unless they are there.
func addSamples(t *testing.T, dir, command string) {
	for name, find := range samples {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil && strings.Contains(command, " "+name) {
			must.Do(os.WriteFile(filepath.Join(dir, name), must.Get(os.ReadFile(find(t))), 0o644))
		}
	}
}
