package ccall

import (
	"fmt"
	"reflect"
	"runtime"

	"tenon/internal/native/host"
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

// spread replaces a variadic slice with its elements.
func spread(args []reflect.Value) []reflect.Value {
	fixed := len(args) - 1
	rest, all := args[fixed], args[:fixed:fixed]
	for i := range rest.Len() {
		all = append(all, promote(rest.Index(i), i))
	}
	return all
}

// promote converts the variadic argument with that index as C does.
func promote(v reflect.Value, index int) reflect.Value {
	if v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	switch kind := v.Kind(); {
	case kind == reflect.Invalid:
		return reflect.ValueOf(uintptr(0))
	case kind == reflect.Float32:
		return reflect.ValueOf(v.Float())
	case !isScalar(kind) && kind != reflect.String && kind != reflect.Slice, misleads(v.Type()):
		panic(fmt.Errorf("tenon: variadic argument %d has type %v, which cannot cross to C", index+1, v.Type()))
	}
	return v
}

// pass stores the next argument. For a string it returns the copy that C gets, which
// the caller must keep alive.
func (a *arguments) pass(v reflect.Value, words []uintptr, floats []uint64) (text *byte) {
	at := a.next(v.Kind())
	if v.Kind() == reflect.String {
		text = cString(v.String())
		v = reflect.ValueOf(text)
	}
	at.store(words, floats, toBits(v))
	return text
}

// roomWords is the number of words that a call has without allocating.
const roomWords = 24

func grown(words []uintptr, size int) []uintptr {
	return append(words, make([]uintptr, max(size-len(words), 0))...)
}

func (g *Gate) callTyped(fn uintptr, args []reflect.Value, result reflect.Type) []reflect.Value {
	var (
		room   [roomWords]uintptr
		floats [floatRegisters]uint64
		used   = newArguments()
	)
	words := grown(room[:], intRegisters+len(args)*int(8/host.WordSize))
	for i, v := range args {
		if text := used.pass(v, words, floats[:]); text != nil {
			args[i] = reflect.ValueOf(text)
		}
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
