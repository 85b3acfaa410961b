package native

import (
	"fmt"
	"reflect"
	"runtime"
)

// Bind returns a Go function of type t that calls the C function fn.
func (g *Gate) Bind(fn uintptr, t reflect.Type) (reflect.Value, error) {
	if err := checkSignature(t, reflect.Slice, reflect.String); err != nil {
		return reflect.Value{}, err
	}
	if direct, ok := g.bindDirect(fn, t); ok {
		return direct, nil
	}
	result, variadic := resultOf(t), t.IsVariadic()
	return reflect.MakeFunc(t, func(args []reflect.Value) []reflect.Value {
		if variadic {
			args = spread(args)
		}
		return g.callTyped(fn, args, result)
	}), nil
}

// spread replaces a variadic slice with its elements, promoted as C does.
func spread(args []reflect.Value) []reflect.Value {
	fixed := len(args) - 1
	rest, all := args[fixed], args[:fixed:fixed]
	for i := range rest.Len() {
		v := rest.Index(i)
		if v.Kind() == reflect.Interface {
			v = v.Elem()
		}
		switch kind := v.Kind(); {
		case kind == reflect.Invalid:
			v = reflect.ValueOf(uintptr(0))
		case kind == reflect.Float32:
			v = reflect.ValueOf(v.Float())
		case !isScalar(kind) && kind != reflect.String && kind != reflect.Slice:
			panic(fmt.Errorf("tenon: variadic argument %d has type %v, which cannot cross to C", i+1, v.Type()))
		}
		all = append(all, v)
	}
	return all
}

func (g *Gate) callTyped(fn uintptr, args []reflect.Value, result reflect.Type) []reflect.Value {
	var (
		room   [intRegisters + 16]uintptr
		floats [floatRegisters]uint64
		used   arguments
	)
	words := room[:]
	if most := intRegisters + len(args)*int(8/wordSize); most > len(room) {
		words = make([]uintptr, most)
	}
	for i, v := range args {
		if v.Kind() == reflect.String {
			v = reflect.ValueOf(cString(v.String()))
			args[i] = v
		}
		used.next(v.Kind()).store(words, floats[:], toBits(v))
	}
	f := frame{fn: fn, words: &words[0], count: uintptr(used.words()), floats: &floats, floatSize: floatSize(result)}
	running := g.enter(&f)
	defer running.Add(-1)
	invoke(&f)

	// A returned string is copied while the module and the arguments are still there.
	var results []reflect.Value
	if result != nil {
		results = []reflect.Value{fromBits(result, f.bits())}
	}
	runtime.KeepAlive(args)
	return results
}
