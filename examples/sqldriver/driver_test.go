package sqldriver_test

import (
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"log"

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

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
