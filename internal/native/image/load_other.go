//go:build !linux || !(amd64 || arm64)

package image

import (
	"errors"
	"unsafe"
)

// Load fails on this system.
func Load(string, []byte) (table unsafe.Pointer, err error) {
	return nil, errors.New("an image runs only on Linux on amd64 or arm64")
}
