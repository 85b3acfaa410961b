package cache

import (
	"encoding/binary"
	"syscall"
	"time"
)

// FileIdentity returns a text that changes whenever a file's content does, or "" if its
// status cannot vouch for that. It rests on the time of the last change, which no program
// can set.
func FileIdentity(path string) string {
	var s syscall.Stat_t
	if syscall.Stat(path, &s) != nil {
		return ""
	}
	// A second change could still fall into the same tick of the clock. FAT and squashfs
	// keep no such time, and repeat the time of modification, which is coarse there.
	const tick, coarse = 2 * time.Second, 10_000_000
	if time.Since(time.Unix(s.Ctim.Unix())) < tick || s.Ctim == s.Mtim && s.Ctim.Nsec%coarse == 0 {
		return ""
	}
	identity := make([]byte, 0, 256)
	for _, n := range [...]int64{int64(s.Dev), int64(s.Ino), s.Size, s.Mtim.Nano(), s.Ctim.Nano()} {
		identity = binary.LittleEndian.AppendUint64(identity, uint64(n))
	}
	return string(append(identity, path...))
}
