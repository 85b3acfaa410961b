package kmod

import (
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2/maybe"
)

// cacheVersion changes whenever an entry's format or meaning does.
const cacheVersion = "v2"

// cacheLifetime keeps the entries of kernels long gone from piling up.
const cacheLifetime = 90 * 24 * time.Hour

// cached returns the entry of a name in the user's cache folder, or else derives
// and stores it. An entry is its content and a checksum. Trouble with the cache
// only costs time.
func cached(name string, derive func() ([]byte, error)) ([]byte, error) {
	base, err := os.UserCacheDir()
	if err != nil {
		return derive()
	}
	dir := filepath.Join(base, "tenon", "kernels")
	name += "." + cacheVersion
	checksum := func(content []byte) uint32 {
		return crc32.Update(crc32.ChecksumIEEE([]byte(name)), crc32.IEEETable, content)
	}
	if entry, err := readFile(filepath.Join(dir, name)); err == nil && len(entry) >= 4 {
		if content := entry[:len(entry)-4]; binary.LittleEndian.Uint32(entry[len(content):]) == checksum(content) {
			return content, nil
		}
	}
	content, err := derive()
	if err == nil && os.MkdirAll(dir, 0o700) == nil {
		pruneCache(dir)
		entry := binary.LittleEndian.AppendUint32(content[:len(content):len(content)], checksum(content))
		_ = maybe.WriteFile(filepath.Join(dir, name), entry, 0o600)
	}
	return content, err
}

func pruneCache(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > cacheLifetime {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}
