package sqldriver

import (
	"database/sql/driver"
	"fmt"
	"time"
	"unsafe"

	"sqldriver/internal/sqlite"
	"tenon/bindrt"
)

// data returns where some bytes are. SQLite would take nil for NULL.
func data(s string) *byte {
	if s == "" {
		return new(byte)
	}
	return unsafe.StringData(s)
}

func bindValue(s *sqlite.Sqlite3Stmt, i int32, value driver.Value) int32 {
	switch v := value.(type) {
	case int64:
		return sqlite.Sqlite3BindInt64(s, i, v)
	case float64:
		return sqlite.Sqlite3BindDouble(s, i, v)
	case string:
		return sqlite.Sqlite3BindText64Raw(s, i, data(v), uint64(len(v)), sqlite.SQLITE_TRANSIENT, sqlite.SQLITE_UTF8)
	case []byte:
		if v != nil {
			start := unsafe.Pointer(unsafe.SliceData(v))
			return sqlite.Sqlite3BindBlob64(s, i, start, uint64(len(v)), sqlite.SQLITE_TRANSIENT)
		}
	case time.Time:
		return bindValue(s, i, v.Format(time.RFC3339Nano))
	case bool:
		if v {
			return sqlite.Sqlite3BindInt64(s, i, 1)
		}
		return sqlite.Sqlite3BindInt64(s, i, 0)
	}
	return sqlite.Sqlite3BindNull(s, i)
}

// goValue takes a cell's bytes from the start of copied, or from SQLite if that is used up.
func goValue(c *sqlite.Cell, copied *string) driver.Value {
	switch c.Type {
	case sqlite.SQLITE_INTEGER:
		return c.Integer
	case sqlite.SQLITE_FLOAT:
		return c.Real
	case sqlite.SQLITE_NULL:
		return nil
	}
	var text string
	if *copied != "" {
		text, *copied = (*copied)[:c.Size], (*copied)[c.Size:]
	} else {
		text = string(unsafe.Slice(c.Bytes, c.Size))
	}
	if c.Type == sqlite.SQLITE_BLOB {
		return []byte(text)
	}
	return text
}

// A Function returns nil, an int64, a float64 or a string. It must not keep the slice.
type Function func(args []driver.Value) (driver.Value, error)

type callback = func(*sqlite.Sqlite3Context, int32, **sqlite.Sqlite3Value)

func (c *conn) define(name string, f Function) error {
	var args []driver.Value
	var cell sqlite.Cell
	pointer := bindrt.NewFunc(func(call *sqlite.Sqlite3Context, count int32, values **sqlite.Sqlite3Value) {
		args = args[:0]
		for _, v := range unsafe.Slice(values, count) {
			sqlite.CellRead(&cell, v)
			args = append(args, goValue(&cell, new("")))
		}
		value, err := f(args)
		if err == nil {
			err = setResult(call, value)
		}
		if err != nil {
			message := err.Error()
			sqlite.Sqlite3ResultErrorRaw(call, data(message), int32(len(message)))
		}
	})
	c.callbacks = append(c.callbacks, pointer)
	return c.check(sqlite.Sqlite3CreateFunction(c.db, name, -1, sqlite.SQLITE_UTF8, nil, pointer, 0, 0))
}

func setResult(call *sqlite.Sqlite3Context, value driver.Value) error {
	switch v := value.(type) {
	case nil:
	case int64:
		sqlite.Sqlite3ResultInt64(call, v)
	case float64:
		sqlite.Sqlite3ResultDouble(call, v)
	case string:
		sqlite.Sqlite3ResultText64Raw(call, data(v), uint64(len(v)), sqlite.SQLITE_TRANSIENT, sqlite.SQLITE_UTF8)
	default:
		return fmt.Errorf("a function cannot return %T", value)
	}
	return nil
}
