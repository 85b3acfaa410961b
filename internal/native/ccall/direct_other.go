//go:build !(linux && (amd64 || arm64)) || go1.28 || tenon_reflect

package ccall

import _ "unsafe" // for go:linkname

const skipsScheduler = false

func shortcall(trampoline uintptr, r *request) int32 { return cgocall(trampoline, r) }

func takeMark(*Gate) *mark { return nil }

func thisLane() (*lane, uintptr) { return nil, 0 }

//go:linkname callFunction tenon.(*Func).Call
func callFunction(f *Function, args ...uintptr) uintptr { return f.Gate.Call(f.Addr, args) }
