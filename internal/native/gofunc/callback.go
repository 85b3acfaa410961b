package gofunc

import (
	"reflect"
	"unsafe"

	"tenon/internal/native/ccall"
	"tenon/internal/native/host"
)

// NewCallback returns the address of a C function that calls fn.
func NewCallback(fn reflect.Value) (uintptr, error) {
	if err := checkCallback(fn.Type()); err != nil {
		return 0, err
	}
	holder := reflect.New(fn.Type())
	holder.Elem().Set(fn)
	return ccall.NewCallback(handlerFor(fn.Type()), *(*unsafe.Pointer)(holder.UnsafePointer()))
}

// handlerFor returns the handler for closures of a type, which it takes as unsafe pointers.
func handlerFor(t reflect.Type) ccall.Handler {
	if direct, ok := directHandler(t); ok {
		return direct
	}
	frame, h := reflectFrame(t)
	p := newPlan(SignatureOf(t), h, false)
	return func(fn any, c *ccall.Callback) {
		f, args := reflect.New(frame), make([]reflect.Value, t.NumIn())
		p.receive(f.UnsafePointer(), c)
		for _, v := range p.arguments.converted {
			*at[string](f.UnsafePointer(), v.inGo) = v.text(c)
		}
		for i := range args {
			args[i] = field(f, i)
		}
		closure := fn.(unsafe.Pointer)
		for _, result := range reflect.NewAt(t, unsafe.Pointer(&closure)).Elem().Call(args) {
			field(f, len(args)).Set(result)
		}
		p.reply(f.UnsafePointer(), c)
	}
}

// receive puts a callback's arguments in Go's frame, but for the strings.
func (p *plan) receive(frame unsafe.Pointer, c *ccall.Callback) {
	stack := host.Pointer(c.Stack)
	p.arguments.registers.copy(frame, unsafe.Pointer(c))
	p.arguments.stack.copy(frame, stack)
	for i := range p.arguments.indirect {
		v := &p.arguments.indirect[i]
		v.moves.copy(frame, host.Pointer(*v.address.in(&c.Registers, stack)))
	}
	p.arguments.fixBooleans(frame)
}

func (v *converted) text(c *ccall.Callback) string {
	return host.GoString(*v.inC.in(&c.Registers, host.Pointer(c.Stack)))
}

// reply gives C the result that is in Go's frame.
func (p *plan) reply(frame unsafe.Pointer, c *ccall.Callback) {
	c.Returns = p.returns
	if p.result.indirect == nil {
		p.result.registers.copy(unsafe.Pointer(c), frame)
		return
	}
	v := &p.result.indirect[0]
	c.Ints[0] = *v.address.in(&c.Registers, host.Pointer(c.Stack))
	v.moves.copy(host.Pointer(c.Ints[0]), frame)
}
