//go:build !linux

package native

import "tenon/internal/link"

func mapPages(uintptr, uint64, link.Access) (uintptr, error) { return 0, Available() }
func protect(uintptr, uint64, link.Access) error             { return Available() }
func unmap(uintptr, uint64)                                  {}
func populate(uintptr, uint64)                               {}
func preferHugePages(uintptr, uint64)                        {}
func stackRoom() link.Window                                 { return link.Window{} }

// threadID tells no threads apart, since no loaded code runs to call back.
func threadID() int { return 0 }

func mapFile(uintptr, link.FileRange, int) error     { return Available() }
func movePages(uintptr, uintptr, uint64) error       { return Available() }
func memoryFile(string, []byte) (string, int, error) { return "", 0, Available() }
func closeFile(int)                                  {}
