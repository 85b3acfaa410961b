// Command sqlite runs a query with the system's libsqlite3.a, without cgo:
//
//	CGO_ENABLED=0 go run ./examples/sqlite /usr/lib/x86_64-linux-gnu/libsqlite3.a "select 6 * 7"
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"strings"

	"tenon"
)

// sqlite is the part of SQLite's C interface that this program uses.
type sqlite struct {
	open        func(name string, db *uintptr) int32
	close       func(db uintptr) int32
	errmsg      func(db uintptr) string
	prepare     func(db uintptr, sql string, size int32, statement, tail *uintptr) int32
	step        func(statement uintptr) int32
	columnCount func(statement uintptr) int32
	columnText  func(statement uintptr, column int32) string
	finalize    func(statement uintptr) int32
}

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: sqlite ARCHIVE QUERY")
	}
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(archive, sql string) error {
	l, err := tenon.New()
	if err != nil {
		return err
	}
	defer l.Close()
	m, err := l.Load(archive)
	if err != nil {
		return err
	}
	var s sqlite
	err = errors.Join(
		m.Bind("sqlite3_open", &s.open),
		m.Bind("sqlite3_close", &s.close),
		m.Bind("sqlite3_errmsg", &s.errmsg),
		m.Bind("sqlite3_prepare_v2", &s.prepare),
		m.Bind("sqlite3_step", &s.step),
		m.Bind("sqlite3_column_count", &s.columnCount, tenon.Short),
		m.Bind("sqlite3_column_text", &s.columnText),
		m.Bind("sqlite3_finalize", &s.finalize),
	)
	if err != nil {
		return err
	}
	return s.query(sql)
}

func (s *sqlite) query(sql string) error {
	const ok, row = 0, 100
	var db, statement uintptr
	defer func() { s.close(db) }()
	if s.open(":memory:", &db) != ok || s.prepare(db, sql, -1, &statement, nil) != ok {
		return errors.New(s.errmsg(db))
	}
	for s.step(statement) == row {
		var columns []string
		for i := range s.columnCount(statement) {
			columns = append(columns, s.columnText(statement, i))
		}
		fmt.Println(strings.Join(columns, "|"))
	}
	if s.finalize(statement) != ok {
		return errors.New(s.errmsg(db))
	}
	return nil
}
