package native

import (
	"fmt"
	"math"
	"reflect"
	"unsafe"
)

// location is where an argument travels: a floating-point register, or a word.
// Words below intRegisters are registers, and the rest are on the stack.
type location struct {
	float bool
	index int
}

// arguments hands out locations by the machine's calling convention.
type arguments struct{ ints, floats, stack int }

func (a *arguments) next(kind reflect.Kind) location {
	switch isFloat := kind == reflect.Float32 || kind == reflect.Float64; {
	case isFloat && a.floats < floatRegisters:
		a.floats++
		return location{true, a.floats - 1}
	case !isFloat && a.ints < intRegisters:
		a.ints++
		return location{false, a.ints - 1}
	}
	a.stack++
	return location{false, intRegisters + a.stack - 1}
}

// words is the number of words that the arguments so far take.
func (a *arguments) words() int {
	if a.stack > 0 {
		return intRegisters + a.stack
	}
	return a.ints
}

// isScalar reports whether Go and C hold a kind of value in the same way.
func isScalar(kind reflect.Kind) bool {
	return kind >= reflect.Bool && kind <= reflect.Float64 || kind == reflect.Pointer || kind == reflect.UnsafePointer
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
		v.SetString(goString(uintptr(bits)))
	default:
		*(*unsafe.Pointer)(v.Addr().UnsafePointer()) = Pointer(uintptr(bits))
	}
	return v
}
