// Package vmlinux reads one kernel image: it unwraps it, and finds its exports, symbols and
// other facts.
package vmlinux

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"sync"
	"weak"

	"tenon/internal/cache"
	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod/internal/rootfs"
	"tenon/kmod/internal/unpack"
)

// Image is a kernel's image. It holds the ELF file for as long as the collector lets it, so
// that a run over many kernels does not keep them all.
type Image struct {
	*rootfs.File
	mu   sync.Mutex
	hash string
	file weak.Pointer[object.File]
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
		file, err = unpackImage(m.Name, packed)
		return err
	})
	m.file = weak.Make(file)
	return file, err
}

// ErrFormat is for a file of any other kind.
var ErrFormat = errors.New("not a kernel image that tenon can read: expected an x86 bzImage " +
	"(gzip, xz, zstd or LZ4) or an ELF vmlinux; name the kernel's headers or its Module.symvers instead")

// unpackImage returns the ELF file in an image, in memory of its own.
func unpackImage(name string, image []byte) (*object.File, error) {
	var buffer bytes.Buffer
	if payload := bzImagePayload(image); len(payload) > 4 {
		// The payload ends in its unpacked size, which only gzip counts as its own.
		image = payload[:len(payload)-4]
		buffer.Grow(int(min(binary.LittleEndian.Uint32(payload[len(image):]), unpack.MaxWindow)) + 2*bytes.MinRead)
		if unpack.CompressionOf(payload) == unpack.Gzip {
			image = payload
		}
	}
	data, err := unpack.Bytes(name, image, &buffer)
	if err != nil {
		return nil, err
	}
	if !object.IsELF(data) {
		return nil, text.ErrorIn(name, "%w", ErrFormat)
	}
	if unpack.CompressionOf(image) == unpack.Uncompressed {
		data = bytes.Clone(data)
	}
	return object.Parse(name, data)
}

// bzImagePayload follows the x86 boot protocol, version 2.08 and later.
func bzImagePayload(image []byte) []byte {
	le := binary.LittleEndian
	if len(image) < 0x250 || string(image[0x202:0x206]) != "HdrS" || le.Uint16(image[0x206:]) < 0x208 {
		return nil
	}
	start := (uint64(image[0x1f1])+1)*512 + uint64(le.Uint32(image[0x248:]))
	end := start + uint64(le.Uint32(image[0x24c:]))
	return image[min(start, uint64(len(image))):min(end, uint64(len(image)))]
}
