// Package cache keeps what is slow to make in the user's cache folder. Trouble with that
// folder only costs time.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"

	"tenon/internal/ledger"
	"tenon/internal/object"

	"github.com/google/renameio/v2/maybe"
)

// Dir returns the folder for one kind of entry, which need not exist yet.
func Dir(kind string) (string, error) {
	base, err := os.UserCacheDir()
	return filepath.Join(base, "tenon", kind), err
}

// Get returns an entry, or else derives and stores it. The name must change whenever derive does.
func Get(kind, name string, derive func() ([]byte, error)) ([]byte, error) {
	if content, ok := Load(kind, name); ok {
		return content, nil
	}
	content, err := derive()
	if err == nil {
		Store(kind, name, content)
	}
	return content, err
}

// An entry is its content and this checksum.
func checksum(name string, content []byte) uint32 {
	return crc32.Update(crc32.ChecksumIEEE([]byte(name)), crc32.IEEETable, content)
}

// Load returns an entry, if it is there and whole.
func Load(kind, name string) (content []byte, ok bool) {
	dir, err := Dir(kind)
	if err != nil {
		return nil, false
	}
	path := filepath.Join(dir, name)
	entry, err := object.ReadFile(path)
	if err != nil || len(entry) < 4 {
		return nil, false
	}
	content = entry[:len(entry)-4]
	if binary.LittleEndian.Uint32(entry[len(content):]) != checksum(name, content) {
		return nil, false
	}
	markUsed(path)
	return content, true
}

// Store reports whether it could store an entry. Other processes see that whole or not at all.
func Store(kind, name string, content []byte) bool {
	dir, err := Dir(kind)
	if err != nil || !makeRoom(filepath.Dir(dir), int64(len(content))+4) || os.MkdirAll(dir, 0o700) != nil {
		return false
	}
	// The checksum makes up for not waiting until the disk has the file.
	var file *os.File
	_, remove, err := ledger.Temporary(func() (_ string, err error) {
		if file, err = os.CreateTemp(dir, ".new-"); err != nil {
			return "", err
		}
		return file.Name(), nil
	})
	if err != nil {
		return false
	}
	defer remove()
	_, err = file.Write(content)
	_, sumErr := file.Write(binary.LittleEndian.AppendUint32(nil, checksum(name, content)))
	return errors.Join(err, sumErr, file.Close()) == nil && os.Rename(file.Name(), filepath.Join(dir, name)) == nil
}

// Hash returns the SHA-256 of some data, in hexadecimal.
func Hash(data []byte) string { return fmt.Sprintf("%x", sha256.Sum256(data)) }

// HashFile is Hash for a file, which it does not read again until that changes.
func HashFile(path string) (string, error) {
	ledger.Read(path) // it is an input all the same
	identity := FileIdentity(path)
	name := Hash([]byte(identity))
	if hash, ok := Load("hashes", name); ok {
		return string(hash), nil
	}
	var hash string
	err := object.WithFile(path, func(data []byte) error {
		hash = Hash(data)
		return nil
	})
	if err == nil && identity != "" && identity == FileIdentity(path) {
		Store("hashes", name, []byte(hash))
	}
	return hash, err
}

// Mend writes those of the files that are missing or different.
func Mend(dir string, files map[string][]byte) error {
	for name, content := range files {
		path := filepath.Join(dir, name)
		if present, _ := os.ReadFile(path); bytes.Equal(present, content) {
			markUsed(path)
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
