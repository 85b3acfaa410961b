package gofunc

import (
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"unsafe"

	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
)

// Bind returns a Go function that calls the C function fn. Its type t has passed CheckCall.
func Bind(gate *ccall.Gate, fn uintptr, t reflect.Type, short bool) reflect.Value {
	short = short && gate.AllowShort()
	if direct, ok := bindDirect(gate, fn, t, short); ok {
		return direct
	}
	frame, h := reflectFrame(t)
	c := newCall(gate, fn, t, h, short)
	return reflect.MakeFunc(t, func(args []reflect.Value) []reflect.Value {
		f := reflect.New(frame)
		for i, arg := range args {
			field(f, i).Set(arg)
		}
		var o outcome
		c.run(f.UnsafePointer(), &o)
		results := make([]reflect.Value, t.NumOut())
		for i := range results {
			results[i] = field(f, len(args)+i)
		}
		if c.result.converted != nil {
			results[0].SetString(o.text)
		}
		if o.err != nil {
			results[len(results)-1].Set(reflect.ValueOf(o.err))
		}
		return results
	})
}

// reflectFrame returns a struct that holds a function's arguments and results, for when Go's own
// frame is out of reach. A spare word follows each, so that any can be read as a word.
func reflectFrame(t reflect.Type) (reflect.Type, homes) {
	var fields []reflect.StructField
	for i, value := range slices.AppendSeq(slices.Collect(t.Ins()), t.Outs()) {
		fields = append(fields, reflect.StructField{Name: fmt.Sprint("V", i), Type: value},
			reflect.StructField{Name: fmt.Sprint("S", i), Type: reflect.TypeFor[uintptr]()})
	}
	frame, all := reflect.StructOf(fields), make([]home, len(fields)/2)
	for i := range all {
		all[i].offset = frame.Field(2 * i).Offset
	}
	return frame, homes{all[:t.NumIn()], all[t.NumIn():]}
}

func field(frame reflect.Value, index int) reflect.Value { return frame.Elem().Field(2 * index) }

// A call is all that is known of one before its arguments are.
type call struct {
	gate *ccall.Gate
	fn   uintptr
	mode ccall.Mode
	plan
	stackWords, copyWords int
	relative              []uint32
	rest                  reflect.Type
	restAt                uintptr
}

// An outcome is the results that have pointers of Go's making. The caller puts them in the frame.
type outcome struct {
	text string
	err  error
}

func newCall(gate *ccall.Gate, fn uintptr, t reflect.Type, h homes, short bool) call {
	s := SignatureOf(t)
	c := call{gate: gate, fn: fn, mode: ccall.Mode{Errno: s.Errno, Short: short}, plan: newPlan(s, h, true)}
	c.stackWords = int(uintptr(c.c.Used.StackSize) / host.WordSize)
	c.copyWords = int(uintptr(c.c.CopySize) / host.WordSize)
	for _, v := range slices.Concat(c.result.indirect, c.arguments.indirect) {
		word := uint32(v.address.offset / host.WordSize)
		if v.address.onStack {
			word += ccall.StackWord
		}
		c.relative = append(c.relative, word)
	}
	if s.Rest != nil {
		c.rest, c.restAt = s.Rest, h.ins[len(s.Parameters)].of(0, Leaf{})
	}
	return c
}

// roomWords is the number of words that a call has on the stack and for copies, without allocating.
const roomWords = 64

// run makes the call with the arguments in a frame, whose pointers the caller keeps alive.
//
//go:nocheckptr
func (c *call) run(frame unsafe.Pointer, o *outcome) {
	if c.copyWords+c.stackWords <= roomWords/4 {
		var room [roomWords / 4]uintptr
		c.runIn(room[:], frame, o)
		return
	}
	var room [roomWords]uintptr
	c.runIn(slices.Grow(room[:0], c.copyWords+c.stackWords), frame, o)
}

//go:nocheckptr
func (c *call) runIn(room []uintptr, frame unsafe.Pointer, o *outcome) {
	stackWords := room[c.copyWords : c.copyWords+c.stackWords]
	copies := unsafe.Pointer(unsafe.SliceData(room))
	stack := unsafe.Pointer(unsafe.SliceData(stackWords))
	var f ccall.Frame
	f.Returns = c.returns
	c.arguments.registers.copy(unsafe.Pointer(&f), frame)
	c.arguments.stack.copy(stack, frame)
	for i := range c.arguments.indirect {
		v := &c.arguments.indirect[i]
		v.moves.copy(unsafe.Add(copies, v.copy), frame)
		*v.address.in(&f.Registers, stack) = v.copy
	}
	made, callbacks := make([]unsafe.Pointer, 0, 4), make([]uintptr, 0, 4)
	defer func() {
		for _, addr := range callbacks {
			ccall.FreeCallback(addr)
		}
	}()
	for i := range c.arguments.converted {
		v := &c.arguments.converted[i]
		pointer, callback := v.convert(frame)
		if callback != 0 {
			callbacks = append(callbacks, callback)
		}
		made = append(made, pointer)
		*v.inC.in(&f.Registers, stack) = uintptr(pointer) | callback
	}
	var madeForRest []unsafe.Pointer
	if c.rest != nil {
		used := ccall.Variadic{Integers: c.c.Used.NextInteger, Vectors: c.c.Used.NextVector}
		stackWords, madeForRest = used.Pass(&f.Registers, stackWords, c.restOf(frame))
	}
	if len(stackWords)+c.copyWords > 0 {
		f.Memory = &ccall.Memory{Stack: stackWords, Copies: room[:c.copyWords], Relative: c.relative}
	}
	if !c.mode.Short || c.result.converted != nil {
		defer c.gate.Enter().Leave()
	}
	if errno := c.gate.Pass(c.fn, &f, c.mode); errno != 0 {
		o.err = errno
	}

	c.result.registers.copy(frame, unsafe.Pointer(&f))
	c.result.fixBooleans(frame)
	if c.result.indirect != nil {
		c.result.indirect[0].moves.copy(frame, copies)
	}
	if c.result.converted != nil { // while the module and the arguments are still there
		o.text = host.GoString(f.Ints[0])
	}
	runtime.KeepAlive(made)
	runtime.KeepAlive(madeForRest)
}

// convert returns a copy for C, or a callback.
//
//go:nocheckptr
func (v *converted) convert(frame unsafe.Pointer) (pointer unsafe.Pointer, callback uintptr) {
	switch v.kind {
	case reflect.String:
		return unsafe.Pointer(ccall.CString(*at[string](frame, v.inGo))), 0
	case reflect.Slice:
		return unsafe.Pointer(ccall.CStrings(*at[[]string](frame, v.inGo))), 0
	}
	closure := *at[unsafe.Pointer](frame, v.inGo)
	if closure == nil {
		return nil, 0
	}
	callback, err := ccall.NewCallback(v.handler, closure)
	if err != nil {
		panic(fmt.Errorf("tenon: cannot pass a function: %w", err))
	}
	return nil, callback
}

var anySlice = reflect.TypeFor[[]any]()

//go:nocheckptr
func (c *call) restOf(frame unsafe.Pointer) []any {
	if c.rest == anySlice {
		return *at[[]any](frame, c.restAt)
	}
	header := *at[[]byte](frame, c.restAt)
	typed := reflect.NewAt(c.rest, unsafe.Pointer(&header)).Elem()
	args := make([]any, len(header))
	for i := range args {
		args[i] = typed.Index(i).Interface()
	}
	return args
}
