//go:build mattn

package main

import (
	"database/sql"

	"github.com/mattn/go-sqlite3"
)

func open() *sql.DB {
	sql.Register("timed", &sqlite3.SQLiteDriver{ConnectHook: func(c *sqlite3.SQLiteConn) error {
		return c.RegisterFunc("twice", func(n int64) int64 { return 2 * n }, false)
	}})
	return must(sql.Open("timed", ":memory:?_mutex=no")) // as tenon's example has no lock either
}
