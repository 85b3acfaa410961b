//go:build linux && (amd64 || arm64 || 386)

package ccall

import "testing"

// An emulator makes code itself, so it cannot run under the policy that these are for.
func TestEveryFixedThunkLeadsToItsHandler(t *testing.T) {
	for i := range uint64(fixedCount) {
		addr, err := newFixedThunk(func(f *callbackFrame) { f.result = i })
		if err != nil {
			t.Fatal(err)
		}
		defer FreeCallback(addr)
		if got := Call(addr); uint64(got) != i {
			t.Fatalf("thunk %d led to handler %d", i, got)
		}
	}
}
