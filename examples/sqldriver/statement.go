package sqldriver

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"slices"
	"unsafe"

	"sqldriver/internal/sqlite"
)

type stmt struct {
	conn   *conn
	handle *sqlite.Sqlite3Stmt
	rows   rows
	batch  sqlite.Batch
	cells  []sqlite.Cell
	// columns are as they were when SQLite had compiled it again that many times.
	columns  []string
	compiled int32
}

func (s *stmt) NumInput() int { return int(sqlite.Sqlite3BindParameterCount(s.handle)) }

func (s *stmt) Close() error {
	sqlite.Sqlite3Finalize(s.handle) // its status is that of the last step
	return nil
}

func (s *stmt) bind(args []driver.NamedValue) error {
	for _, arg := range args {
		if arg.Name != "" {
			return errors.New("sqlite: arguments cannot have names")
		}
		if err := s.conn.check(bindValue(s.handle, int32(arg.Ordinal), arg.Value)); err != nil {
			return err
		}
	}
	return nil
}

// Exec and Query are never called, since the ones with a context are there.
func (s *stmt) Exec([]driver.Value) (driver.Result, error) { return nil, errors.ErrUnsupported }
func (s *stmt) Query([]driver.Value) (driver.Rows, error)  { return nil, errors.ErrUnsupported }

func (s *stmt) ExecContext(_ context.Context, args []driver.NamedValue) (driver.Result, error) {
	if err := s.bind(args); err != nil {
		return nil, err
	}
	status := sqlite.Sqlite3Step(s.handle)
	for status == sqlite.SQLITE_ROW {
		status = sqlite.Sqlite3Step(s.handle)
	}
	err := s.conn.check(status)
	sqlite.Sqlite3Reset(s.handle)
	return s.conn.result(), err
}

func (s *stmt) QueryContext(_ context.Context, args []driver.NamedValue) (driver.Rows, error) {
	if err := s.bind(args); err != nil {
		return nil, err
	}
	status := sqlite.Sqlite3Step(s.handle) // which may find that the columns have changed
	if err := s.conn.check(status); err != nil {
		sqlite.Sqlite3Reset(s.handle)
		return nil, err
	}
	s.findColumns()
	if status == sqlite.SQLITE_DONE {
		s.rows = rows{stmt: s, err: io.EOF}
		return &s.rows, nil
	}
	s.cells = slices.Grow(s.cells[:0], len(s.columns))
	sqlite.RowRead(s.handle, unsafe.SliceData(s.cells), int32(len(s.columns)))
	s.rows = rows{stmt: s, waiting: s.cells[:len(s.columns)]}
	return &s.rows, nil
}

func (s *stmt) findColumns() {
	compiled := sqlite.Sqlite3StmtStatus(s.handle, sqlite.SQLITE_STMTSTATUS_REPREPARE, 0)
	if s.columns != nil && compiled == s.compiled {
		return
	}
	s.columns, s.compiled = make([]string, sqlite.Sqlite3ColumnCount(s.handle)), compiled
	for i := range s.columns {
		s.columns[i] = sqlite.Sqlite3ColumnName(s.handle, int32(i))
	}
}

// rows reads further ahead the more it has been asked for, so a query for one row takes one step.
type rows struct {
	*stmt
	returned int
	waiting  []sqlite.Cell
	// text is a copy of the batch's bytes, which its strings share.
	text string
	err  error // that comes after the waiting cells
}

func (r *rows) Columns() []string { return r.columns }

func (r *rows) read(columns int) {
	most := min(1+r.returned/4, 128)
	r.cells = slices.Grow(r.cells[:0], most*columns)
	sqlite.BatchFill(&r.batch, r.handle, unsafe.SliceData(r.cells), int32(columns), int32(most))
	r.waiting, r.text = r.cells[:int(r.batch.Rows)*columns], string(r.batch.Bytes[:r.batch.Used])
	if r.batch.Status != sqlite.SQLITE_ROW {
		r.err = cmp.Or(r.conn.check(r.batch.Status), io.EOF)
	}
}

func (r *rows) Next(values []driver.Value) error {
	if len(r.waiting) == 0 && r.err == nil {
		r.read(len(values))
	}
	if len(r.waiting) == 0 {
		return r.err
	}
	for i := range values {
		values[i] = goValue(&r.waiting[i], &r.text)
	}
	r.waiting = r.waiting[len(values):]
	r.returned++
	return nil
}

// Close can fail, since a statement that returns rows may have a change to commit.
func (r *rows) Close() error {
	status := sqlite.Sqlite3Reset(r.handle)
	if r.err != nil { // then the status is about a row that may never have been asked for
		return nil
	}
	return r.conn.check(status)
}
