//go:build linux

package cache_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"tenon/internal/cache"
	"tenon/internal/parallel"
	"tenon/internal/testenv/must"
)

func useCache(t *testing.T, mebibytes string) (size func() int64) {
	dir := t.TempDir()
	t.Setenv("XDG_CACHE_HOME", dir)
	t.Setenv("TENON_CACHE_MIB", mebibytes)
	return func() (total int64) {
		for _, entry := range must.Get(filepath.Glob(dir + "/tenon/*/*")) {
			total += must.Get(os.Stat(entry)).Size()
		}
		return total
	}
}

func TestSizeStaysWithinTheLimit(t *testing.T) {
	size, random := useCache(t, "4"), rand.New(rand.NewPCG(1, 2))
	for i := range 300 {
		kind, name := fmt.Sprint("kind", i%3), fmt.Sprint(i)
		content := make([]byte, random.IntN(2<<random.IntN(20)))
		stored := cache.Store(kind, name, content)
		if _, found := cache.Load(kind, name); !stored || !found || size() > 4<<20 {
			t.Fatalf("entry %d: stored %v, found %v, and the cache has %d bytes", i, stored, found, size())
		}
	}
	if before := size(); cache.Store("kind", "huge", make([]byte, 5<<20)) || size() < before/2 {
		t.Error("an entry beyond the limit was stored, or emptied the cache")
	}
	t.Setenv("TENON_CACHE_MIB", "0")
	if cache.Store("kind", "small", nil) || size() > 0 {
		t.Error("a cache without room has entries")
	}
}

func TestLongestUnusedGoesFirst(t *testing.T) {
	useCache(t, "4")
	dir, content := must.Get(cache.Dir("kind")), make([]byte, 1<<20)
	for i, name := range []string{"used", "unused", "newer"} {
		cache.Store("kind", name, content)
		must.Do(os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().Add(time.Duration(i-9)*time.Hour)))
	}
	cache.Load("kind", "used")
	cache.Store("kind", "newest", content)
	for name, want := range map[string]bool{"used": true, "unused": false, "newer": true, "newest": true} {
		if _, found := cache.Load("kind", name); found != want {
			t.Errorf("%s: found is %v", name, found)
		}
	}
}

func TestReadersSeeWholeEntries(t *testing.T) {
	useCache(t, "1")
	parallel.Each(make([]int, 4), func(int) {
		for i := range 400 {
			want := bytes.Repeat([]byte{byte(i % 20)}, 100<<10)
			got := must.Get(cache.Get("kind", fmt.Sprint(i%20), func() ([]byte, error) { return want, nil }))
			if !bytes.Equal(got, want) {
				t.Errorf("entry %d is not what was stored", i%20)
			}
		}
	})
}

func TestHashFollowsAChangeThatKeepsSizeAndTime(t *testing.T) {
	useCache(t, "")
	path := filepath.Join(t.TempDir(), "file")
	for _, content := range []string{"one", "two"} {
		must.Do(os.WriteFile(path, []byte(content), 0o644))
		must.Do(os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)))
		for _, wait := range []time.Duration{0, 2100 * time.Millisecond, 0} {
			time.Sleep(wait)
			if must.Get(cache.HashFile(path)) != cache.Hash([]byte(content)) {
				t.Fatalf("the hash of %q is stale", content)
			}
		}
	}
}
