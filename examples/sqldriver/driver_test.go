package sqldriver_test

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"log"
	"strings"
	"testing"

	"sqldriver"
)

func Example() {
	sql.Register("sqlite with functions", &sqldriver.Driver{Functions: map[string]sqldriver.Function{
		"twice": func(args []driver.Value) (driver.Value, error) {
			if n, ok := args[0].(int64); ok {
				return 2 * n, nil
			}
			return nil, errors.New("twice needs an integer")
		},
	}})
	db := must(sql.Open("sqlite with functions", ":memory:"))
	defer db.Close()
	db.SetMaxOpenConns(1) // each would have a database of its own
	must(db.Exec("create table joints(name text, parts integer, depth real, drawing blob)"))

	tx := must(db.Begin())
	must(tx.Exec("insert into joints values (?, ?, ?, ?)", "tenon", 2, 1.5, []byte{1, 0, 2}))
	added := must(tx.Exec("insert into joints values (?, ?, ?, ?)", "", 3, nil, []byte{}))
	fmt.Println(must(added.LastInsertId()), tx.Commit())

	rows := must(db.Query("select name, twice(parts), depth, drawing from joints where parts > ?", 1))
	for rows.Next() {
		var name, parts, depth, drawing any
		if err := rows.Scan(&name, &parts, &depth, &drawing); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%q %v %v %v\n", name, parts, depth, drawing)
	}
	fmt.Println(rows.Err())
	fmt.Println(db.QueryRow("select twice('a')").Scan(new(any)))
	fmt.Println(db.QueryRow("select 1; select 2").Scan(new(any)))
	fmt.Println(db.QueryRow("select * from nowhere").Scan(new(any)))
	// Output:
	// 2 <nil>
	// "tenon" 4 1.5 [1 0 2]
	// "" 6 <nil> []
	// <nil>
	// sqlite: twice needs an integer
	// sqlite: expected exactly one statement
	// sqlite: no such table: nowhere
}

// Rows of many sizes fall on each side of each batch's limits.
func TestLongScan(t *testing.T) {
	db := must(sql.Open("sqlite", ":memory:"))
	defer db.Close()
	rows := must(db.Query(`with recursive n(i) as (select 0 union all select i + 1 from n where i < 3000)
		select i, substr(printf('%.*c', i * i % 4700, 'a' || i), 2), cast(i || '' as blob),
			abs(-9223372036854772808 - i) from n`))
	count := 0
	for ; rows.Next(); count++ {
		var i int
		var text, blob string
		if err := rows.Scan(&i, &text, &blob, new(any)); err != nil {
			t.Fatal(err)
		}
		if i != count || text != strings.Repeat("a", max(i*i%4700-1, 0)) || blob != fmt.Sprint(i) {
			t.Fatalf("row %d is %d, %q, %q", count, i, text, blob)
		}
	}
	if count != 3000 || fmt.Sprint(rows.Err()) != "sqlite: integer overflow" {
		t.Errorf("%d rows, and then %v", count, rows.Err())
	}
}

func TestStatementOutlivesItsSchema(t *testing.T) {
	db := must(sql.Open("sqlite", ":memory:"))
	defer db.Close()
	db.SetMaxOpenConns(1)
	must(db.Exec("create table t(a); insert into t values (1)"))
	all := must(db.Prepare("select * from t"))
	var a, b int
	before := all.QueryRow().Scan(&a)
	must(db.Exec("alter table t add column b default 2"))
	if after := all.QueryRow().Scan(&a, &b); before != nil || after != nil || b != 2 {
		t.Errorf("got %v, %v and %d", before, after, b)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
