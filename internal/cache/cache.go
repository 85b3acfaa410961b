// Package cache keeps what is slow to make in the user's cache folder. Trouble with that
// folder only costs time.
package cache

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"time"

	"tenon/internal/object"

	"github.com/google/renameio/v2/maybe"
)

// lifetime keeps entries that are long out of use from piling up.
const lifetime = 90 * 24 * time.Hour

// Dir returns the folder for one kind of entry, which need not exist yet.
func Dir(kind string) (string, error) {
	base, err := os.UserCacheDir()
	return filepath.Join(base, "tenon", kind), err
}

// Get returns an entry, or else derives and stores it. The name must change whenever derive
// does. An entry is its content and a checksum.
func Get(kind, name string, derive func() ([]byte, error)) ([]byte, error) {
	dir, err := Dir(kind)
	if err != nil {
		return derive()
	}
	checksum := func(content []byte) uint32 {
		return crc32.Update(crc32.ChecksumIEEE([]byte(name)), crc32.IEEETable, content)
	}
	if entry, err := object.ReadFile(filepath.Join(dir, name)); err == nil && len(entry) >= 4 {
		if content := entry[:len(entry)-4]; binary.LittleEndian.Uint32(entry[len(content):]) == checksum(content) {
			return content, nil
		}
	}
	content, err := derive()
	if err == nil {
		prune(dir)
		entry := binary.LittleEndian.AppendUint32(content[:len(content):len(content)], checksum(content))
		_ = Mend(dir, map[string][]byte{name: entry})
	}
	return content, err
}

func prune(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > lifetime {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
}

// Mend writes those of the files that are missing or different.
func Mend(dir string, files map[string][]byte) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if present, _ := os.ReadFile(path); bytes.Equal(present, content) {
			continue
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := maybe.WriteFile(path, content, 0o600); err != nil {
			return err
		}
	}
	return nil
}
