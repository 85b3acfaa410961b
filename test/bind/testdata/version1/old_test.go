package user

import (
	"fmt"
	"testing"

	"tenon/bindrt"
)

func TestOld(t *testing.T) {
	l := Grow(Large{1, 2, 3, bindrt.CString("abc")}, true, 5)
	var b Bits
	b.SetLow(3)
	b = ShortFlip(b)
	got := fmt.Sprintln(Load(), *Started(), l.A, l.B, l.C, bindrt.GoString(l.Text), b.Low(), b.Set(),
		ShortScale(3, 1.5), Format("%d %s", 4, "x"), Apply(bindrt.NewFunc(func(n int32) int32 { return -n }), 8))
	if want := "<nil> 2 2 7 3 bc -3 true 4.5 4 x -8\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
