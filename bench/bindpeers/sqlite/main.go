//go:build !cgo

package main

import (
	"fmt"
	"os"
	"time"
)

func main() {
	if len(os.Args) > 1 {
		start := time.Now()
		if err := Load(); err != nil {
			panic(err)
		}
		fmt.Println(time.Since(start).Nanoseconds())
		return
	}
	var db *Sqlite3
	fmt.Println(Sqlite3Open(":memory:", &db), Sqlite3Exec(db, "select 1", 0, nil, nil))
}
