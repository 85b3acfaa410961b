//go:build !(linux && (amd64 || arm64)) || go1.28 || tenon_reflect

package gofunc

// Typed calls go through reflect where Go passes arguments on the stack, and with a
// release of Go on which direct.go has not been tried.

import (
	"reflect"

	"tenon/internal/native/ccall"
)

func bindDirect(*ccall.Gate, uintptr, reflect.Type, bool) (reflect.Value, bool) {
	return reflect.Value{}, false
}

func directHandler(reflect.Type) (ccall.Handler, bool) { return nil, false }
