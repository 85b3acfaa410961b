// Package vmlinux reads one kernel image: it unwraps it, and finds its exports, symbols and
// other facts.
package vmlinux

import (
	"crypto/sha256"
	"encoding/hex"
	"sync"
	"weak"

	"tenon/internal/cache"
	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod/internal/rootfs"
)

// Image is a kernel's image. It holds the ELF file for as long as the collector lets it, so
// that a run over many kernels does not keep them all.
type Image struct {
	*rootfs.File
	mu      sync.Mutex
	hash    string
	file    weak.Pointer[object.File]
	cmdline string // known once it has been unpacked
}

// cacheVersion changes whenever an entry's format or meaning does.
const cacheVersion = ".v3"

// Derive returns what derive makes of the ELF file, from the cache if it has been made before
// for an image of the same content. The name, such as "sealed-v1", must be fit for a file and
// must change whenever derive does.
func (m *Image) Derive(name string, derive func(*object.File) ([]byte, error)) ([]byte, error) {
	hash, err := m.Hash()
	if err != nil {
		return nil, err
	}
	return cache.Get("kernels", hash+"."+name+cacheVersion, func() ([]byte, error) {
		file, err := m.ELF()
		if err != nil {
			return nil, err
		}
		return derive(file)
	})
}

// withImage calls use with the image's bytes, which are valid only during the call.
func (m *Image) withImage(use func(packed []byte) error) error {
	if m.Data != nil {
		return use(m.Data)
	}
	return object.WithFile(m.Name, use)
}

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// Hash returns the SHA-256 of the file.
func (m *Image) Hash() (hash string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.hash == "" {
		var sum []byte
		sum, err = m.readImageHash()
		m.hash = string(sum)
	}
	return m.hash, err
}

// readImageHash spares an unchanged file the hashing, which would take longer than all
// else in a check.
func (m *Image) readImageHash() ([]byte, error) {
	derive := func() (sum []byte, err error) {
		err = m.withImage(func(packed []byte) error {
			sum = []byte(hashOf(packed))
			return nil
		})
		return sum, err
	}
	if m.Data == nil {
		if identity := cache.FileIdentity(m.Name); identity != "" {
			return cache.Get("kernels", "status-"+hashOf([]byte(identity))+cacheVersion, derive)
		}
	}
	return derive()
}

// ELF unpacks the image, which can take a second. The result must not be changed.
func (m *Image) ELF() (*object.File, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	file := m.file.Value()
	if file != nil {
		return file, nil
	}
	err := m.withImage(func(packed []byte) (err error) {
		// A new image must not be filed under the hash of the one that it replaced.
		if m.hash != "" && m.hash != hashOf(packed) {
			return text.ErrorIn(m.Name, "%w", object.ErrChanged)
		}
		file, m.cmdline, err = unpackImage(m.Name, packed)
		return err
	})
	m.file = weak.Make(file)
	return file, err
}
