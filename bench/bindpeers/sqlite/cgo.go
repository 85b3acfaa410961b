package main

// #cgo LDFLAGS: -l:libsqlite3.a -lm
// #include <sqlite3.h>
import "C"

import "fmt"

func main() {
	var db *C.sqlite3
	fmt.Println(C.sqlite3_open(C.CString(":memory:"), &db), C.sqlite3_exec(db, C.CString("select 1"), nil, nil, nil))
}
