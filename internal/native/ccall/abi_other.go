//go:build !(linux && (amd64 || arm64 || 386 || mipsle))

package ccall

import "tenon/internal/native/host"

const intRegisters, floatRegisters, intArguments = 2, 1, 0

var callbackEntry, callTrampoline, errnoTrampoline uintptr

func cgocall(uintptr, *request) int32 { panic(host.Available()) }

func keepThreadsBound() {}
