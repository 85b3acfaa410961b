package user

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"reflect"
	"runtime"
	"runtime/pprof"
	"strings"
	"testing"
	"unsafe"

	"tenon/bindrt"
	f "user/features"
)

func TestMain(m *testing.M) {
	switch os.Args[len(os.Args)-1] {
	case "greet":
		f.Greet()
	case "crash":
		f.Crash(nil)
	case "load":
		println(f.Load().Error())
		f.Letters("")
	default:
		m.Run()
	}
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestStrings(t *testing.T) {
	equal(t, f.Letters("tenon"), 5)
	equal(t, f.OrNull("mortise", 1, 2), "tise")
	equal(t, bindrt.GoString(f.OrNullRaw(nil, 0, 0)), "NULL")
	kept := []byte("kept\x00")
	equal(t, f.OrNullRaw(&kept[0], 1, 0), &kept[1])
	defer func() { equal(t, recover() != nil, true) }()
	f.Letters("cut\x00short")
}

func TestArguments(t *testing.T) {
	out := make([]byte, 200)
	f.Describe(&out[0], "%d %ld %s %.1f %d %d %d %d %d %.1f %p",
		-1, int64(1)<<40, "x", float32(1.5), 2, 3, 4, 5, 6, 2.5, nil)
	equal(t, bindrt.GoString(&out[0]), "-1 1099511627776 x 1.5 2 3 4 5 6 2.5 (nil)")
	want := 0.0
	for i, v := range []float64{-1, 2, -3, 4, 1, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20} {
		want += v * float64(i+1)
	}
	equal(t, f.Many(-1, 2, -3, 4, true, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20), want)
	equal(t, f.Turn(1+2i, 1i), -2+1i)
	equal(t, f.YearOf(&f.Tm{TmYear: 99}), 1999)
	equal(t, testing.AllocsPerRun(100, func() { f.Triple(f.CounterNext() + int32(real(f.Turn(1, 1)))) }), 0)
}

func grow(depth int) int {
	var room [1024]byte
	if depth == 0 {
		return 0
	}
	return grow(depth-1) + int(room[depth])
}

func TestFunctionPointers(t *testing.T) {
	v := bindrt.NewFunc(func(name *byte, weight float64) int32 { return int32(float64(*name) * weight) })
	defer v.Free()
	equal(t, f.Visit(v, "@"), 96)
	equal(t, f.Visit(f.NO_VISITOR, ""), -1)
	equal(t, f.OwnVisitor().Go()(bindrt.CString("ab"), 4), 8)
	equal(t, f.NO_VISITOR.Go() == nil, true)

	var place int32 // which must not move with the stack
	mover := bindrt.NewFunc(func() { grow(500); runtime.GC() })
	defer mover.Free()
	equal(t, f.FillLater(&place, mover)+place, 18)
}

func TestTypes(t *testing.T) {
	s := (*f.Shape)(bindrt.Malloc(f.SIZE + 1))
	defer bindrt.Free(unsafe.Pointer(s))
	f.Fill(s)
	equal(t, [4]any{s.Colour, *s.Height(), s.Visible(), s.Depth()},
		[4]any{f.Colour(f.RED), float32(2.5), uint32(1), int32(-7)})
	equal(t, uintptr(unsafe.Pointer(s.Name()))-uintptr(unsafe.Pointer(s)), f.SIZE)
	equal(t, reflect.TypeOf(f.OpenDoor).String(), "func(*features.Window, features.Token) *features.Door")
	equal(t, f.OWN_LIMIT+f.Lower_case+f.X_UNDERSCORED, 33)
}

func TestNames(t *testing.T) {
	equal(t, [2]int32{f.Bessel_j0(), f.Bessel_J0()}, [2]int32{'j', 'J'})
	equal(t, f.Status(&f.Status_{Code: 4})+f.Load_(), 7)
	equal(t, f.Renamed()+f.OldName(), 154)
}

func TestVariables(t *testing.T) {
	*f.Counter() = 1
	equal(t, f.NextTripled(), 6)
	equal(t, *f.Counter(), 2)
	equal(t, bindrt.GoString(unsafe.Slice(f.Weekdays(), 2)[1]), "Tuesday")
}

func TestImage(t *testing.T) {
	equal(t, f.Load(), nil)
	equal(t, f.StartOrder(), "abc")
	equal(t, f.ChosenAtLoad(), 5)
	equal(t, f.ThreadCounts(), 2*(101+4+1+10001+1001))
	equal(t, f.SharesVariables(), 0)
	equal(t, f.OldAndNew(), 12)
	equal(t, f.Catches(2), 1113)
}

func TestGoStillRecoversFromItsOwnFaults(t *testing.T) {
	f.Load()
	defer func() { equal(t, recover() != nil, true) }()
	var p *int
	t.Log(*p)
}

func TestProfileHasNames(t *testing.T) {
	var profile bytes.Buffer
	pprof.StartCPUProfile(&profile)
	f.Spin(300_000_000)
	pprof.StopCPUProfile()
	r, _ := gzip.NewReader(&profile)
	plain, _ := io.ReadAll(r)
	equal(t, strings.Contains(string(plain), "\x04spin"), true)
}
