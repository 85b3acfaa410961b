package weak

import "tenon/kmod/internal/initramfs"

// InterceptWrites puts a function around every change to a root.
func InterceptWrites(around func(change func() error) error) { write = around }

// ReadImage returns how many modules and modprobe.d files an initramfs holds.
func ReadImage(data []byte) (int, error) {
	m, err := initramfs.Read(data, moduleNameIfAny, nil)
	return m.Len(), err
}
