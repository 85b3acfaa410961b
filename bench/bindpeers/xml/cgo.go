package main

// #cgo CFLAGS: -I/usr/include/libxml2
// #cgo LDFLAGS: -l:libxml2.a -l:libicuuc.a -l:libicudata.a -l:libz.a -l:liblzma.a -lstdc++ -lm
// #include <libxml/parser.h>
import "C"

import "fmt"

func main() {
	doc := C.xmlReadMemory(C.CString(document), C.int(len(document)), C.CString("a.xml"), C.CString(encoding), 0)
	fmt.Println(C.xmlChildElementCount(C.xmlDocGetRootElement(doc)))
}
