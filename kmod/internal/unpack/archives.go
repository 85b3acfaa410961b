package unpack

import (
	"archive/tar"
	"bytes"
	"errors"
	"io"
	"path"
	"strings"

	"tenon/internal/object"
)

// maxPackageSize is the most that a package may unpack to. It is never held whole.
const maxPackageSize = 16 << 30

// A Visitor is called for each regular file in an archive that is not empty.
type Visitor func(name string, content io.Reader) error

// A Package is a .deb or an .rpm.
type Package struct {
	Version, Architecture string

	files    []string // nil if only the payload tells
	payload  []byte
	sums     map[string]string // a .deb's MD5 of each file
	isRPM    bool
	numbered []CpioEntry
}

// IsPackage goes by the first bytes of a file.
func IsPackage(head []byte) bool {
	return object.IsArchive(head) || bytes.HasPrefix(head, []byte(rpmMagic))
}

// HasPackageName reports whether a file is named like a package that can be installed.
func HasPackageName(name string) bool {
	return strings.HasSuffix(name, ".deb") || strings.HasSuffix(name, ".rpm") && !strings.HasSuffix(name, "src.rpm")
}

// OpenPackage reads what a package says of itself. The data must stay valid.
func OpenPackage(name string, data []byte) (*Package, error) {
	switch {
	case !IsPackage(data):
		return nil, errors.New("not a .deb or .rpm package")
	case object.IsArchive(data):
		return openDeb(name, data)
	}
	return openRPM(data)
}

// Files lists the regular files, named as by Walk. Most packages tell without being unpacked.
func (p *Package) Files() (names []string, err error) {
	if p.files != nil {
		return p.files, nil
	}
	err = p.Walk(func(name string, _ io.Reader) error {
		names = append(names, name)
		return nil
	})
	return names, err
}

// Walk reads the files that the package installs, and checks its checksum. Their names are as
// "boot/config".
func (p *Package) Walk(visit Visitor) error {
	return Stream(p.payload, func(r io.Reader) (err error) {
		r = io.LimitReader(r, maxPackageSize)
		if p.isRPM {
			err = walkCpio(r, p.numbered, func(e CpioEntry, content io.Reader) error {
				if !e.IsRegular() || e.Size == 0 {
					return nil
				}
				return visit(relative(e.Name), content)
			})
		} else {
			err = walkTar(r, visit)
		}
		if err == nil {
			_, err = io.Copy(io.Discard, r) // the checksum comes last
		}
		return err
	})
}

func relative(name string) string { return path.Clean("/" + name)[1:] }

// WalkTar reads a tar file, which may be compressed.
func WalkTar(data []byte, visit Visitor) error {
	return Stream(data, func(r io.Reader) error { return walkTar(io.LimitReader(r, maxPackageSize), visit) })
}

func walkTar(r io.Reader, visit Visitor) error {
	archive := tar.NewReader(r)
	for {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && h.Typeflag == tar.TypeReg && h.Size > 0 {
			err = visit(relative(h.Name), archive)
		}
		if err != nil {
			return err
		}
	}
}
