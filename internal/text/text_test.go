package text

import (
	"maps"
	"testing"
)

func TestPrintable(t *testing.T) {
	for in, want := range map[string]string{
		"plain_name": "plain_name",
		"größe":      "größe",
		"a\x1b[2Jb":  `a\x1b[2Jb`,
		"a\nb":       `a\nb`,
		"\x9b":       `\x9b`,
		"a\u202eb":   `a\u202eb`,
	} {
		if got := Printable(in); got != want {
			t.Errorf("Printable(%q) = %q, want %q", in, got, want)
		}
	}
}

func TestLines(t *testing.T) {
	got := maps.Collect(Lines(Decode([]byte("\ufeffone\r\n\r\n  two\t\rthree"))))
	if want := map[int]string{1: "one", 3: "two", 4: "three"}; !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
