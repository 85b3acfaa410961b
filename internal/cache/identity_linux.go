package cache

import (
	"fmt"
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
	// keep no such time, and repeat the time of modification.
	const tick = 2 * time.Second
	if time.Since(time.Unix(s.Ctim.Unix())) < tick || s.Ctim == s.Mtim {
		return ""
	}
	return fmt.Sprint(s.Dev, s.Ino, s.Size, s.Mtim, s.Ctim, path)
}
