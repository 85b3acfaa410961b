package main

// #cgo LDFLAGS: ${SRCDIR}/libwords.a
// #include "words.h"
import "C"

import "fmt"

func main() { fmt.Println(C.distinct_words(C.CString("A mortise and a tenon"))) }
