//go:build modernc

package main

import (
	"database/sql"
	"database/sql/driver"

	"modernc.org/sqlite"
)

func open() *sql.DB {
	twice := func(_ *sqlite.FunctionContext, args []driver.Value) (driver.Value, error) {
		return 2 * args[0].(int64), nil
	}
	check(sqlite.RegisterScalarFunction("twice", 1, twice))
	return must(sql.Open("sqlite", ":memory:"))
}
