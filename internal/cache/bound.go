package cache

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"tenon/internal/object"
)

// lifetime is how long an entry stays without being used, even if there is room.
const lifetime = 90 * 24 * time.Hour

// limit returns the most bytes that the whole cache may take.
func limit() int64 {
	mebibytes, err := strconv.ParseUint(os.Getenv("TENON_CACHE_MIB"), 10, 32)
	if err != nil {
		mebibytes = 2048
	}
	return int64(mebibytes) << 20
}

// onDisk returns what a file takes, in whole blocks.
func onDisk(size int64) int64 { return int64(object.AlignUp(uint64(size), 4096)) }

// markUsed keeps a file's time close to that of its last use, without a write for each.
func markUsed(path string) {
	if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > time.Hour {
		_ = os.Chtimes(path, time.Time{}, time.Now())
	}
}

// allowance is what this process may store before it measures the cache again. Each process that
// is writing at the same moment can take the cache that far past the limit, until the next one measures.
var allowance struct {
	sync.Mutex
	dir          string
	limit, bytes int64
}

// makeRoom reports whether a file may be added to the cache in a folder.
func makeRoom(dir string, size int64) bool {
	allowance.Lock()
	defer allowance.Unlock()
	size = onDisk(size)
	most := limit()
	if allowance.dir != dir || allowance.limit != most || allowance.bytes < size {
		allowance.dir, allowance.limit, allowance.bytes = dir, most, most/32
		if size <= most/2 {
			allowance.bytes += size
		}
		if !trim(dir, most-allowance.bytes) {
			allowance.bytes = 0
		}
	}
	if allowance.bytes < size {
		return false
	}
	allowance.bytes -= size
	return true
}

// trim removes files, the longest unused first, and reports whether the rest keep within a size.
func trim(dir string, size int64) bool {
	type file struct {
		fs.FileInfo
		path string
	}
	var files []file
	var total int64
	// With the separator, the folder may be a link.
	_ = filepath.WalkDir(dir+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil
		}
		if info, err := entry.Info(); err == nil {
			files = append(files, file{info, path})
			total += onDisk(info.Size())
		}
		return nil
	})
	slices.SortFunc(files, func(a, b file) int { return a.ModTime().Compare(b.ModTime()) })
	for _, f := range files {
		if total <= size && time.Since(f.ModTime()) < lifetime {
			break
		}
		if err := os.Remove(f.path); err == nil || os.IsNotExist(err) {
			total -= onDisk(f.Size())
		}
	}
	return total <= size
}
