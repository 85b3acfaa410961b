//go:build !linux

package object

import "os"

const noWaiting = 0

func openFile(path string, _ bool) (Mapping, error) {
	file, err := os.Open(path)
	if err != nil {
		return Mapping{}, err
	}
	defer file.Close()
	return readStream(path, file)
}

// Close releases the contents. Nothing parsed from them may be used afterwards.
func (m Mapping) Close() {}

type origin struct{}

// Changed reports whether the contents have changed with the file. Here they are a copy.
func (m Mapping) Changed() bool { return false }
