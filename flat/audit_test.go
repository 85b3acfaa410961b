//go:build linux && amd64

package flat

import (
	"bytes"
	"strings"
	"testing"

	"tenon/internal/testenv"
)

func TestAuditCatchesFaults(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "clang-19")
	b, err := newBuilder(t.Context(), Options{Target: "x86_64-linux-gnu", Compiler: "clang-19"})
	if err == nil {
		err = b.readInputs([]string{"testdata/cases/automatic.c"})
	}
	if err != nil {
		t.Fatal(err)
	}
	good, err := b.build()
	if err != nil {
		t.Fatal(err)
	}
	reference, err := b.link(bindingStart, auditBase)
	if err != nil {
		t.Fatal(err)
	}
	at, _ := reference.Symbols.Lookup(headerSymbol)
	headers, _ := readRows[header](good, table{uint32(at.Addr - reference.base), 1})
	fixups, imports := headers[0].Fixups.Offset, headers[0].Imports.Offset

	for want, damage := range map[string]func(image []byte){
		"a relocation is left at offset 0x1 ": func(image []byte) { image[1]++ },
		"(words+":                             func(image []byte) { copy(image[fixups:], image[fixups+8:][:8]) },
		"cannot be filled in":                 func(image []byte) { clear(image[fixups:][:4]) },
		"does not import _negate":             func(image []byte) { image[imports]++ },
	} {
		bad := *good
		bad.Bytes = bytes.Clone(good.Bytes)
		damage(bad.Bytes)
		reference, _ := b.link(bindingStart, auditBase) // an audit uses one up
		if err := audit(&bad, reference); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
