// Package depmod knows how depmod chooses among modules, and reads the index that it writes.
package depmod

import (
	"bytes"
	"encoding/binary"
	"strings"
)

// IndexFile is the name of the index that modprobe goes by.
const IndexFile = "modules.dep.bin"

// Index is the content of an IndexFile: a big-endian trie of the modules' names. A damaged
// one has no answer for the names that the damage touches.
type Index []byte

// The top bits of a node's offset say which parts it has.
const (
	hasPrefix   = 0x80000000
	hasValues   = 0x40000000
	hasChildren = 0x20000000
	offsetMask  = 0x0fffffff
)

// Lookup returns the file that modprobe loads for a name, and those that it loads first.
// They are paths below the kernel's folder. The file is "" if there is none.
func (x Index) Lookup(name string) (file string, needs []string) {
	file, rest, _ := strings.Cut(x.value(name), ":")
	return file, strings.Fields(rest)
}

func (x Index) value(key string) string {
	const magic, majorVersion = 0xb007f457, 2
	if x.word(0) != magic || x.word(4)>>16 != majorVersion {
		return ""
	}
	for node := x.word(8); node&offsetMask != 0; key = key[1:] {
		at := int(node & offsetMask)
		if node&hasPrefix != 0 {
			prefix := x.text(at)
			if !strings.HasPrefix(key, prefix) {
				return ""
			}
			key = key[len(prefix):]
			at += len(prefix) + 1
		}
		first, count := 0, 0 // the letters that have a child
		if node&hasChildren != 0 && at+2 <= len(x) {
			first = int(x[at])
			count = max(int(x[at+1])-first+1, 0)
			at += 2
		}
		if key == "" && node&hasValues != 0 {
			return x.text(at + 4*count + 8) // after the number of values, and the first's priority
		}
		if key == "" || int(key[0]) < first || int(key[0]) >= first+count {
			return ""
		}
		node = x.word(at + 4*(int(key[0])-first))
	}
	return ""
}

func (x Index) word(at int) uint32 {
	if at+4 > len(x) {
		return 0
	}
	return binary.BigEndian.Uint32(x[at:])
}

func (x Index) text(at int) string {
	s, _, ended := bytes.Cut(x[min(at, len(x)):], []byte{0})
	if !ended {
		return ""
	}
	return string(s)
}
