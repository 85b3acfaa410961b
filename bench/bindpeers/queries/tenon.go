//go:build tenon

package main

import (
	"database/sql"
	"database/sql/driver"

	"sqldriver"
)

func open() *sql.DB {
	sql.Register("timed", &sqldriver.Driver{Functions: map[string]sqldriver.Function{
		"twice": func(args []driver.Value) (driver.Value, error) { return 2 * args[0].(int64), nil },
	}})
	return must(sql.Open("timed", ":memory:"))
}
