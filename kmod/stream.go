package kmod

import "io"

// Unpack calls use with a reader of what data unpacks to, by gzip, xz, zstd or
// legacy LZ4. Other data is read as it is. Limiting the size is up to use.
func Unpack(data []byte, use func(io.Reader) error) error { return stream(data, use) }
