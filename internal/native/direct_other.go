//go:build !(linux && (amd64 || arm64))

package native

import "reflect"

// Go passes arguments on the stack here, so typed calls go through reflect.

func (*Gate) bindDirect(uintptr, reflect.Type) (reflect.Value, bool) { return reflect.Value{}, false }

func directHandler(reflect.Value) (handler, bool) { return nil, false }
