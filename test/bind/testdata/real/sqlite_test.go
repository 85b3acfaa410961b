package user

import (
	"testing"
	"unsafe"

	"tenon/bindrt"
	"user/sqlite"
)

func TestSQLite(t *testing.T) {
	var db *sqlite.Sqlite3
	if sqlite.Sqlite3Open(":memory:", &db) != sqlite.SQLITE_OK {
		t.Fatal(sqlite.Sqlite3Errmsg(db))
	}
	defer sqlite.Sqlite3Close(db)
	half := bindrt.NewFunc(func(call *sqlite.Sqlite3Context, _ int32, args **sqlite.Sqlite3Value) {
		sqlite.Sqlite3ResultDouble(call, sqlite.Sqlite3ValueDouble(*args)/2)
	})
	defer half.Free()
	sqlite.Sqlite3CreateFunction(db, "half", 1, sqlite.SQLITE_UTF8, nil, half, 0, 0)
	script := sqlite.Sqlite3Mprintf("create table t(s, n); insert into t values (%Q, %d), ('b', %f)", "it's", 7, 2.5)
	defer sqlite.Sqlite3Free(unsafe.Pointer(script))
	if sqlite.Sqlite3ExecRaw(db, script, 0, nil, nil) != sqlite.SQLITE_OK {
		t.Fatal(sqlite.Sqlite3Errmsg(db))
	}

	var s *sqlite.Sqlite3Stmt
	sqlite.Sqlite3PrepareV2(db, "select group_concat(s, ?), half(sum(n)) from t", -1, &s, nil)
	defer sqlite.Sqlite3Finalize(s)
	sqlite.Sqlite3BindText(s, 1, " & ", -1, sqlite.SQLITE_TRANSIENT)
	if sqlite.Sqlite3Step(s) != sqlite.SQLITE_ROW {
		t.Fatal(sqlite.Sqlite3Errmsg(db))
	}
	text, number := bindrt.GoString(sqlite.Sqlite3ColumnText(s, 0)), sqlite.Sqlite3ColumnDouble(s, 1)
	if text != "it's & b" || number != 4.75 {
		t.Errorf("got %q and %v", text, number)
	}

	vfs := sqlite.Sqlite3VfsFindRaw(nil)
	var day float64
	if vfs.XCurrentTime.Go()(vfs, &day); bindrt.GoString(vfs.ZName) != "unix" || day < 2460000 {
		t.Errorf("%s says that it is day %v", bindrt.GoString(vfs.ZName), day)
	}
	if got := bindrt.GoString(sqlite.Sqlite3Version()); got != sqlite.SQLITE_VERSION {
		t.Errorf("the variable holds %q", got)
	}
}
