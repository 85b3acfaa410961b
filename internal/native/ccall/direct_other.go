//go:build !(linux && (amd64 || arm64)) || go1.28 || tenon_reflect

package ccall

import "reflect"

// Typed calls go through reflect where Go passes arguments on the stack, and with a
// release of Go on which direct.go has not been tried.

func (*Gate) bindDirect(uintptr, reflect.Type) (reflect.Value, bool) { return reflect.Value{}, false }

func directHandler(reflect.Value) (handler, bool) { return nil, false }
