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

var escape struct {
	never   bool
	pointer unsafe.Pointer
}

// Address returns a pointer as a word, and has the compiler keep what it points to off the
// stack, which may move. The caller must keep the pointer alive.
func Address(p unsafe.Pointer) uintptr {
	if escape.never {
		escape.pointer = p
	}
	return uintptr(p)
}

// A Word is a number on its way between two places that both have room for a word.
type Word struct {
	From, To   uintptr // offsets
	Mask, Sign uintptr // its bits, and the highest if it is signed
}

// Extend defines the high bits, which neither language does.
func (w *Word) Extend(bits uintptr) uintptr { return (bits&w.Mask ^ w.Sign) - w.Sign }

// CheckString refuses a string that C would take to end early.
func CheckString(s string) error {
	if at := strings.IndexByte(s, 0); at >= 0 && strings.TrimLeft(s[at:], "\x00") != "" {
		return fmt.Errorf("a string has a NUL at byte %d of %d, where C would end it; pass a []byte", at, len(s))
	}
	return nil
}

// CString copies an argument. It panics if CheckString fails.
func CString(s string) *byte {
	if err := CheckString(s); err != nil {
		panic(fmt.Errorf("tenon: %w", err))
	}
	return host.CString(s)
}

// CStrings copies strings to an array that ends in NULL. A nil slice gives NULL.
func CStrings(list []string) **byte {
	if list == nil {
		return nil
	}
	array := make([]*byte, len(list)+1)
	for i, s := range list {
		array[i] = CString(s)
	}
	return &array[0]
}

// IsScalar reports whether Go and C hold a kind of value in the same way, and in one piece.
func IsScalar(kind reflect.Kind) bool {
	return kind >= reflect.Bool && kind <= reflect.Float64 || kind == reflect.Pointer || kind == reflect.UnsafePointer
}

// Misleads reports whether a type looks like an array for C, but holds values that only
// Go understands. A pointer to anything but strings may be a handle that C only keeps.
func Misleads(t reflect.Type) bool {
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
	return IsScalar(t.Kind()) || t.Kind() == reflect.Complex64 || t.Kind() == reflect.Complex128
}

// Variadic is the number of registers that a variadic function's fixed arguments take.
type Variadic struct{ Integers, Vectors uint64 }

var (
	wordType   = cabi.Scalar(uint64(host.WordSize), false)
	int64Type  = cabi.Scalar(8, false)
	doubleType = cabi.Scalar(8, true)
)

// Pass puts the other arguments in the registers, and after those on the stack. The caller
// must keep args and copies alive.
func (v Variadic) Pass(r *Registers, stack []uintptr, args []any) (all []uintptr, copies []unsafe.Pointer) {
	call := cabi.Call{Convention: host.Arch.Convention, NextInteger: v.Integers, NextVector: v.Vectors}
	call.StackSize = uint64(len(stack)) * uint64(host.WordSize)
	for i, arg := range args {
		bits, t, copied := promote(arg, i)
		if copied != nil {
			copies = append(copies, copied)
			bits = uint64(uintptr(copied))
		}
		for _, p := range call.Pass(make([]cabi.Piece, 0, 2), *t) {
			switch p.Class {
			case cabi.Integer:
				r.Ints[p.At] = uintptr(bits)
			case cabi.Vector:
				r.Floats[p.At] = bits
			default:
				if uint64(len(stack))*uint64(host.WordSize) < p.At {
					stack = append(stack, 0)
				}
				stack = append(stack, uintptr(bits))
				if p.Size > uint64(host.WordSize) {
					stack = append(stack, uintptr(bits>>32))
				}
			}
		}
	}
	return stack, copies
}

// promote converts the variadic argument with that index as C does, or copies it.
func promote(arg any, index int) (bits uint64, t *cabi.Type, copied unsafe.Pointer) {
	switch arg := arg.(type) {
	case nil:
		return 0, &wordType, nil
	case int:
		return uint64(arg), &wordType, nil
	case int32:
		return uint64(arg), &wordType, nil
	case float64:
		return math.Float64bits(arg), &doubleType, nil
	case string:
		return 0, &wordType, unsafe.Pointer(CString(arg))
	case []string:
		return 0, &wordType, unsafe.Pointer(CStrings(arg))
	}
	v := reflect.ValueOf(arg) // named types are without number
	t = &wordType
	if v.Kind() == reflect.Int64 || v.Kind() == reflect.Uint64 {
		t = &int64Type
	}
	switch kind := v.Kind(); {
	case v.CanInt():
		return uint64(v.Int()), t, nil
	case v.CanUint():
		return v.Uint(), t, nil
	case v.CanFloat():
		return math.Float64bits(v.Float()), &doubleType, nil
	case kind == reflect.Bool && v.Bool():
		return 1, t, nil
	case kind == reflect.Bool:
		return 0, t, nil
	case kind == reflect.String:
		return 0, t, unsafe.Pointer(CString(v.String()))
	case (IsScalar(kind) || kind == reflect.Slice) && !Misleads(v.Type()):
		return uint64(Address(v.UnsafePointer())), t, nil
	}
	panic(fmt.Errorf("tenon: variadic argument %d has type %v, which cannot cross to C", index+1, v.Type()))
}
