package text

import "strings"

// InIdentifier reports whether c can be part of a C identifier.
func InIdentifier(c byte) bool { return (c|0x20)-'a' < 26 || c-'0' < 10 || c == '_' }

// IsIdentifier reports whether name is a C identifier, apart from any bytes in also.
func IsIdentifier(name, also string) bool {
	for i := range len(name) {
		if !InIdentifier(name[i]) && strings.IndexByte(also, name[i]) < 0 {
			return false
		}
	}
	return name != "" && name[0]-'0' >= 10
}

// Underscored replaces whatever cannot be part of a C identifier with underscores.
func Underscored(name string) string {
	return strings.Map(func(r rune) rune {
		if r < 0x80 && InIdentifier(byte(r)) {
			return r
		}
		return '_'
	}, name)
}
