//go:build !(linux && (amd64 || arm64 || 386 || mipsle))

package ccall

import "tenon/internal/native/host"

const intRegisters, floatRegisters = 1, 1

var callbackEntry uintptr

func invoke(*frame) { panic(host.Available()) }
