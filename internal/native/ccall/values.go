package ccall

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"unsafe"

	"tenon/internal/cabi"
	"tenon/internal/native/host"
)

// location is where an argument travels: a word, a floating-point register, or on
// MIPS both. Words below intRegisters are registers, and the rest are on the stack.
type location struct {
	word, float int  // indexes, or nowhere
	pair        bool // it takes two words
}

const nowhere = -1

// arguments hands out locations by the machine's calling convention.
type arguments struct{ cabi.Call }

func newArguments() arguments { return arguments{cabi.Call{Convention: host.Arch.Convention}} }

func (a *arguments) next(kind reflect.Kind) location {
	size := uint64(host.WordSize)
	if kind == reflect.Int64 || kind == reflect.Uint64 || kind == reflect.Float64 {
		size = 8
	}
	at := location{word: nowhere, float: nowhere}
	for _, p := range a.Pass(make([]cabi.Piece, 0, 2), cabi.Scalar(size, isFloat(kind))) {
		switch p.Class {
		case cabi.Vector:
			at.float = int(p.At)
		case cabi.Integer:
			at.word = int(p.At)
		default:
			at.word, at.pair = intRegisters+int(uintptr(p.At)/host.WordSize), size > uint64(host.WordSize)
		}
	}
	return at
}

// words is the number of words that the arguments so far take.
func (a *arguments) words() int {
	if a.StackSize > 0 {
		return intRegisters + int(uintptr(a.StackSize)/host.WordSize)
	}
	return int(a.NextInteger)
}

func (at location) store(words []uintptr, floats []uint64, bits uint64) {
	if at.float != nowhere {
		floats[at.float] = bits
	}
	if at.word != nowhere {
		words[at.word] = uintptr(bits)
	}
	if at.pair {
		words[at.word+1] = uintptr(bits >> 32)
	}
}

func isFloat(kind reflect.Kind) bool { return kind == reflect.Float32 || kind == reflect.Float64 }

// resultOf returns the type of a function's result, or nil.
func resultOf(t reflect.Type) reflect.Type {
	if t.NumOut() == 0 {
		return nil
	}
	return t.Out(0)
}

// floatSize is the size of a result if it is a float, and otherwise 0.
func floatSize(result reflect.Type) uintptr {
	if result == nil || !isFloat(result.Kind()) {
		return 0
	}
	return result.Size()
}

// isScalar reports whether Go and C hold a kind of value in the same way.
func isScalar(kind reflect.Kind) bool {
	return kind >= reflect.Bool && kind <= reflect.Float64 || kind == reflect.Pointer || kind == reflect.UnsafePointer
}

// misleads reports whether a type looks like an array for C, but holds values that only
// Go understands. A pointer to anything but strings may be a handle that C only keeps.
func misleads(t reflect.Type) bool {
	if t.Kind() == reflect.Slice {
		return !isPlain(t.Elem())
	}
	if t.Kind() != reflect.Pointer {
		return false
	}
	target := t.Elem()
	for target.Kind() == reflect.Array {
		target = target.Elem()
	}
	return target.Kind() == reflect.String
}

func isPlain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return isPlain(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if !isPlain(field.Type) {
				return false
			}
		}
		return true
	}
	return isScalar(t.Kind()) || t.Kind() == reflect.Complex64 || t.Kind() == reflect.Complex128
}

// cString copies an argument, which C would otherwise take to end at its first NUL.
func cString(s string) *byte {
	if at := strings.IndexByte(s, 0); at >= 0 && strings.TrimLeft(s[at:], "\x00") != "" {
		panic(fmt.Errorf("tenon: a string argument has a NUL at byte %d of %d, where C would end it; pass a []byte",
			at, len(s)))
	}
	return host.CString(s)
}

// checkSignature refuses the types that cannot cross. Besides scalars, a string
// may be a parameter, and one more kind each may be a parameter and the result.
func checkSignature(t reflect.Type, parameter, result reflect.Kind) error {
	for i := range t.NumIn() {
		in := t.In(i)
		if t.IsVariadic() && i == t.NumIn()-1 && parameter == reflect.Slice {
			if in = in.Elem(); in.Kind() == reflect.Interface {
				continue
			}
		}
		if misleads(in) {
			return fmt.Errorf("parameter %d has type %v, whose elements C cannot read; use *byte for each string, "+
				"and a pointer for each slice", i+1, in)
		}
		if kind := in.Kind(); !isScalar(kind) && kind != reflect.String && kind != parameter {
			return fmt.Errorf("parameter %d has type %v, which cannot cross to C; pass a pointer or a uintptr", i+1, in)
		}
	}
	if t.NumOut() > 1 {
		return fmt.Errorf("%v has %d results, and a C function has at most one", t, t.NumOut())
	}
	if t.NumOut() == 1 && !isScalar(t.Out(0).Kind()) && t.Out(0).Kind() != result {
		return fmt.Errorf("the result has type %v, which cannot cross to C; return a pointer or a uintptr", t.Out(0))
	}
	return nil
}

// toBits returns a scalar or slice as a register holds it.
func toBits(v reflect.Value) uint64 {
	switch kind := v.Kind(); {
	case v.CanInt():
		return uint64(v.Int())
	case v.CanUint():
		return v.Uint()
	case kind == reflect.Float64:
		return math.Float64bits(v.Float())
	case kind == reflect.Float32:
		return uint64(math.Float32bits(float32(v.Float())))
	case kind == reflect.Bool:
		if v.Bool() {
			return 1
		}
		return 0
	}
	return uint64(uintptr(v.UnsafePointer()))
}

// fromBits returns the scalar or string of type t that a register holds. C leaves
// the bits above a narrow value undefined.
func fromBits(t reflect.Type, bits uint64) reflect.Value {
	v := reflect.New(t).Elem()
	switch kind := t.Kind(); {
	case v.CanInt():
		v.SetInt(int64(bits))
	case v.CanUint():
		v.SetUint(bits)
	case kind == reflect.Float64:
		v.SetFloat(math.Float64frombits(bits))
	case kind == reflect.Float32:
		v.SetFloat(float64(math.Float32frombits(uint32(bits))))
	case kind == reflect.Bool:
		v.SetBool(byte(bits) != 0)
	case kind == reflect.String:
		v.SetString(host.GoString(uintptr(bits)))
	default:
		*(*unsafe.Pointer)(v.Addr().UnsafePointer()) = host.Pointer(uintptr(bits))
	}
	return v
}
