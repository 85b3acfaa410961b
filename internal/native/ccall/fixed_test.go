//go:build linux && (amd64 || arm64 || 386)

package ccall

import "testing"

// An emulator makes code itself, so it cannot run under the policy that these are for.
func TestEveryFixedThunkLeadsToItsHandler(t *testing.T) {
	if err := addFixedThunks(); err != nil {
		t.Fatal(err)
	}
	for i := range uintptr(fixedCount) {
		addr, err := NewCallback(func(n any, c *Callback) { c.Ints[0] = n.(uintptr) }, i)
		if err != nil {
			t.Fatal(err)
		}
		defer FreeCallback(addr)
		if got := Call(addr); got != i || addr != fixedThunks+i*fixedSize() {
			t.Fatalf("thunk %d led to handler %d", i, got)
		}
	}
}
