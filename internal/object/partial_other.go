//go:build !linux

package object

import "os"

type regularFile struct{ *os.File }

func openRegular(path string) (regularFile, int64, error) {
	info, err := os.Stat(path)
	if err != nil {
		return regularFile{}, 0, err
	}
	if !info.Mode().IsRegular() {
		return regularFile{}, 0, notRegular(path)
	}
	file, err := os.Open(path)
	return regularFile{file}, info.Size(), err
}

func (f regularFile) readAt(b []byte, offset int64) (int, error) { return f.ReadAt(b, offset) }

func (f regularFile) close() { _ = f.Close() }
