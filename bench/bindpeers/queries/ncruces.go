//go:build ncruces

package main

import (
	"database/sql"

	"github.com/ncruces/go-sqlite3"
	"github.com/ncruces/go-sqlite3/driver"
)

func open() *sql.DB {
	return must(driver.Open(":memory:", func(c *sqlite3.Conn) error {
		return c.CreateFunction("twice", 1, 0, func(call sqlite3.Context, args ...sqlite3.Value) {
			call.ResultInt64(2 * args[0].Int64())
		})
	}))
}
