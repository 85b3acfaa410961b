package vmlinux

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"tenon/kmod/internal/rootfs"
)

func TestRememberedHashFollowsContent(t *testing.T) {
	cache, image := t.TempDir(), filepath.Join(t.TempDir(), "vmlinuz")
	t.Setenv("XDG_CACHE_HOME", cache)
	expect := func(content string, entries int) {
		t.Helper()
		hash, err := (&Image{File: &rootfs.File{Name: image}}).Hash()
		if found, _ := filepath.Glob(cache + "/tenon/kernels/*"); err != nil || hash != hashOf([]byte(content)) || len(found) != entries {
			t.Errorf("for %q: hash %s, %d cache entries, %v", content, hash, len(found), err)
		}
	}
	for i, content := range []string{"one", "two"} { // of the same inode, size and time of modification
		if err := errors.Join(os.WriteFile(image, []byte(content), 0o644), os.Chtimes(image, time.Unix(1, 0), time.Unix(1, 0))); err != nil {
			t.Fatal(err)
		}
		time.Sleep(2100 * time.Millisecond)
		expect(content, i+1)
		expect(content, i+1)
	}
}
