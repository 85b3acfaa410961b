package main

// #include "add.h"
import "C"

func Add(a, b int64) int64      { return int64(C.add(C.long(a), C.long(b))) }
func AddShort(a, b int64) int64 { return int64(C.add_short(C.long(a), C.long(b))) }
