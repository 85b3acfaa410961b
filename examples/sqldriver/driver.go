// Package sqldriver is a small driver for database/sql, on a SQLite package from tenon bind.
// Run "go generate" first, with tenon on the PATH and SQLite's static library installed.
package sqldriver

//go:generate -command bind tenon bind --short ^sqlite3_(bind|column|result|changes|last_insert|stmt_status)
//go:generate bind --short ^(cell|row)_read -o internal/sqlite --static sqlite3.h rows.h -l sqlite3

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"strings"
	"sync"
	"unsafe"

	"sqldriver/internal/sqlite"
	"tenon/bindrt"
)

func init() { sql.Register("sqlite", &Driver{}) }

// Driver opens a file, or ":memory:". It is registered as "sqlite", without functions.
type Driver struct {
	// Functions can be called from SQL.
	Functions map[string]Function
}

var start = sync.OnceValue(func() error {
	err := sqlite.Load()
	if err == nil {
		sqlite.Sqlite3Config(sqlite.SQLITE_CONFIG_MEMSTATUS, 0) // or each allocation would take one lock
	}
	return err
})

// Open implements driver.Driver.
func (d *Driver) Open(name string) (driver.Conn, error) {
	if strings.Contains(name, "\x00") {
		return nil, errors.New("sqlite: the name has a NUL")
	}
	if err := start(); err != nil {
		return nil, err
	}
	// database/sql uses a connection from one goroutine at a time. So it needs no lock, and
	// the short calls have none to wait for.
	const flags = sqlite.SQLITE_OPEN_READWRITE | sqlite.SQLITE_OPEN_CREATE | sqlite.SQLITE_OPEN_NOMUTEX
	c := &conn{}
	err := c.check(sqlite.Sqlite3OpenV2Raw(bindrt.CString(name), &c.db, flags, nil))
	for name, f := range d.Functions {
		if err == nil {
			err = c.define(name, f)
		}
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

type conn struct {
	db        *sqlite.Sqlite3
	callbacks []bindrt.Func[callback]
}

func (c *conn) check(status int32) error {
	if status == sqlite.SQLITE_OK || status == sqlite.SQLITE_ROW || status == sqlite.SQLITE_DONE {
		return nil
	}
	return fmt.Errorf("sqlite: %s", sqlite.Sqlite3Errmsg(c.db))
}

func (c *conn) Close() error {
	if err := c.check(sqlite.Sqlite3Close(c.db)); err != nil {
		return err
	}
	for _, f := range c.callbacks {
		f.Free()
	}
	return nil
}

// ExecContext runs a whole script, which can have no arguments.
func (c *conn) ExecContext(_ context.Context, script string, args []driver.NamedValue) (driver.Result, error) {
	if len(args) > 0 {
		return nil, driver.ErrSkip
	}
	err := c.exec(script)
	return c.result(), err
}

func (c *conn) exec(script string) error {
	if strings.Contains(script, "\x00") {
		return errors.New("sqlite: the script has a NUL")
	}
	return c.check(sqlite.Sqlite3Exec(c.db, script, 0, nil, nil))
}

func (c *conn) Begin() (driver.Tx, error) { return c, c.exec("begin") }
func (c *conn) Rollback() error           { return c.exec("rollback") }

func (c *conn) Commit() error {
	err := c.exec("commit")
	if err != nil { // database/sql takes the transaction to be over
		_ = c.Rollback()
	}
	return err
}

type result struct{ id, rows int64 }

func (c *conn) result() result {
	return result{sqlite.Sqlite3LastInsertRowid(c.db), sqlite.Sqlite3Changes64(c.db)}
}

func (r result) LastInsertId() (int64, error) { return r.id, nil }
func (r result) RowsAffected() (int64, error) { return r.rows, nil }

func (c *conn) Prepare(query string) (driver.Stmt, error) {
	// The raw function is needed, since tail will point into the text.
	var tail *byte
	s, text := &stmt{conn: c}, append([]byte(query), 0)
	if err := c.check(sqlite.Sqlite3PrepareV2Raw(c.db, &text[0], -1, &s.handle, &tail)); err != nil {
		return nil, err
	}
	used := uintptr(unsafe.Pointer(tail)) - uintptr(unsafe.Pointer(&text[0]))
	if s.handle == nil || strings.TrimSpace(query[used:]) != "" {
		return nil, errors.Join(errors.New("sqlite: expected exactly one statement"), s.Close())
	}
	return s, nil
}
