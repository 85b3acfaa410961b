package rootfs

import (
	"cmp"
	"strings"
)

// CompareReleases orders kernel releases as versions, so that 6.2 comes before 6.12.
func CompareReleases(a, b string) int {
	for x, y := a, b; x != "" && y != ""; {
		m, n := leadingDigits(x), leadingDigits(y)
		order := cmp.Compare(x[0], y[0])
		if m != "" && n != "" {
			i, j := strings.TrimLeft(m, "0"), strings.TrimLeft(n, "0")
			order = cmp.Or(cmp.Compare(len(i), len(j)), cmp.Compare(i, j))
		}
		if order != 0 {
			return order
		}
		x, y = x[max(1, len(m)):], y[max(1, len(n)):]
		if (x == "") != (y == "") {
			return cmp.Compare(len(x), len(y))
		}
	}
	return cmp.Compare(a, b)
}

func leadingDigits(s string) string {
	n := 0
	for n < len(s) && s[n] >= '0' && s[n] <= '9' {
		n++
	}
	return s[:n]
}

// IsNumbered reports whether a release can be compared with a version of Linux.
func IsNumbered(release string) bool { return leadingDigits(release) != "" }
