package kmod

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"sync"
	"weak"

	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod/internal/unpack"
)

// unpackedImage holds a kernel's ELF file for as long as the collector lets it, so
// that a run over many kernels does not keep them all.
type unpackedImage struct {
	sync.Mutex
	hash string
	file weak.Pointer[object.File]
}

// ELF returns the kernel's ELF file, unpacked. That can take a second, so prefer
// FromImage. The result must not be changed.
func (k *Kernel) ELF() ([]byte, error) {
	file, err := k.elf()
	if err != nil {
		return nil, err
	}
	return file.Data, nil
}

// FromImage returns what derive makes of the kernel's ELF file, from the cache if
// it has been made before for an image of the same content. The name, such as
// "sealed-v1", must be fit for a file and must change whenever derive does.
func (k *Kernel) FromImage(name string, derive func(elf []byte) ([]byte, error)) ([]byte, error) {
	return k.fromImage(name, func(f *object.File) ([]byte, error) { return derive(f.Data) })
}

func (k *Kernel) fromImage(name string, derive func(*object.File) ([]byte, error)) ([]byte, error) {
	hash, err := k.imageHash()
	if err != nil {
		return nil, err
	}
	return cached(hash+"."+name, func() ([]byte, error) {
		file, err := k.elf()
		if err != nil {
			return nil, err
		}
		return derive(file)
	})
}

// withImage calls use with the image's bytes, which are valid only during the call.
func (k *Kernel) withImage(use func(packed []byte) error) error {
	if k.image == nil {
		return k.lacks("the image")
	}
	if k.image.data != nil {
		return use(k.image.data)
	}
	return object.WithFile(k.image.name, use)
}

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func (k *Kernel) imageHash() (hash string, err error) {
	u := &k.unpacked
	u.Lock()
	defer u.Unlock()
	if u.hash == "" {
		var sum []byte
		sum, err = k.readImageHash()
		u.hash = string(sum)
	}
	return u.hash, err
}

// readImageHash spares an unchanged file the hashing, which would take longer than all
// else in a check.
func (k *Kernel) readImageHash() ([]byte, error) {
	derive := func() (sum []byte, err error) {
		err = k.withImage(func(packed []byte) error {
			sum = []byte(hashOf(packed))
			return nil
		})
		return sum, err
	}
	if k.image != nil && k.image.data == nil {
		if identity := fileIdentity(k.image.name); identity != "" {
			return cached("status-"+hashOf([]byte(identity)), derive)
		}
	}
	return derive()
}

func (k *Kernel) elf() (*object.File, error) {
	u := &k.unpacked
	u.Lock()
	defer u.Unlock()
	file := u.file.Value()
	if file != nil {
		return file, nil
	}
	err := k.withImage(func(packed []byte) (err error) {
		// A new image must not be filed under the hash of the one that it replaced.
		if u.hash != "" && u.hash != hashOf(packed) {
			return text.ErrorIn(k.image.name, "%w", object.ErrChanged)
		}
		file, err = unpackImage(k.image.name, packed)
		return err
	})
	u.file = weak.Make(file)
	return file, err
}

var errNoImage = errors.New("not a kernel image that tenon can read: expected an x86 bzImage " +
	"(gzip, xz, zstd or LZ4) or an ELF vmlinux; name the kernel's headers or its Module.symvers instead")

// unpackImage returns the ELF file in an image, in memory of its own.
func unpackImage(name string, image []byte) (*object.File, error) {
	var buffer bytes.Buffer
	if payload := bzImagePayload(image); len(payload) > 4 {
		// The payload ends in its unpacked size, which only gzip counts as its own.
		image = payload[:len(payload)-4]
		buffer.Grow(int(min(binary.LittleEndian.Uint32(payload[len(image):]), unpack.MaxWindow)) + 2*bytes.MinRead)
		if unpack.CompressionOf(payload) == Gzip {
			image = payload
		}
	}
	data, err := unpack.Bytes(name, image, &buffer)
	if err != nil {
		return nil, err
	}
	if !object.IsELF(data) {
		return nil, text.ErrorIn(name, "%w", errNoImage)
	}
	if unpack.CompressionOf(image) == Uncompressed {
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

// BTF returns the kernel's .BTF section, which describes its types.
func (k *Kernel) BTF() ([]byte, error) {
	data, err := k.fromImage("btf", func(f *object.File) ([]byte, error) {
		return bytes.Clone(f.Bytes(f.Section(".BTF"))), nil
	})
	if err == nil && len(data) == 0 {
		err = k.lacks("BTF")
	}
	return data, err
}
