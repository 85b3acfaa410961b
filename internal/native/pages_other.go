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
