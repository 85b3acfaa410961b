package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// firstRelease is the commit that wrote version 1 of each stored format.
const firstRelease = "86befb4"

// FirstRelease builds the command as it was at that commit, and returns its path.
func FirstRelease(t testing.TB) string {
	t.Helper()
	Need(t, "git", "tar")
	if Try(t, "git", "-C", Root(), "cat-file", "-e", firstRelease).Status != Success {
		t.Skip("needs a clone with the project's history")
	}
	dir := t.TempDir()
	build := exec.Command("sh", "-ec", `git -C "$0" archive "$1" | tar -x; go build -trimpath -o tenon ./cmd/tenon`,
		Root(), firstRelease)
	build.Dir = dir
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	return filepath.Join(dir, "tenon")
}
