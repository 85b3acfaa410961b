//go:build linux

package weak

import (
	"os"
	"path/filepath"
	"sync"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testsystem"
)

var binary = sync.OnceValue(func() string {
	dir := must.Get(os.MkdirTemp("", "tenon-weak"))
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "tenon")
	must.Do(testenv.Build("./cmd/tenon", "amd64", path))
	return string(must.Get(os.ReadFile(path)))
})

// turnOn does what an administrator does to get weak updates.
func turnOn(t *testing.T, s *testsystem.System) {
	t.Helper()
	s.Write("/usr/bin/tenon", binary())
	s.Must("tenon kmod enable")
}
