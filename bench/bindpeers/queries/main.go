// Command queries times one job through database/sql: queries JOB. A build tag picks the
// driver. It prints nanoseconds, and an answer that every driver must agree on.
package main

import (
	"database/sql"
	"fmt"
	"log"
	"os"
	"strconv"
	"time"
)

const rowCount = 50_000

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

var jobs = map[string]func(*sql.DB) int64{
	"inserts": insert, "scan": scan, "point queries": point,
	"aggregate": func(db *sql.DB) int64 {
		return one(db, "select sum(n + s) from (select count(*) n, max(length(name)) s from t group by kind, id % 7)")
	},
	"user function": func(db *sql.DB) int64 { return one(db, "select sum(twice(id) + twice(kind)) from t") },
	"version": func(db *sql.DB) int64 {
		return one(db, "select cast(substr(sqlite_version(), 3) as integer)")
	},
}

func main() {
	db := open()
	db.SetMaxOpenConns(1)
	must(db.Exec("create table t(id integer primary key, kind integer, name text, weight real)"))
	if os.Args[1] != "inserts" {
		must(db.Exec(`with recursive n(i) as (select 0 union all select i + 1 from n where i + 1 < ?)
			insert into t select i, i % 100, 'row number ' || i, i / 2.0 from n`, rowCount))
	}
	start := time.Now()
	answer := jobs[os.Args[1]](db)
	fmt.Println(time.Since(start).Nanoseconds(), answer)
}

func one(db *sql.DB, query string) (n int64) {
	check(db.QueryRow(query).Scan(&n))
	return n
}

func insert(db *sql.DB) int64 {
	tx := must(db.Begin())
	s := must(tx.Prepare("insert into t values (?, ?, ?, ?)"))
	for i := range rowCount {
		must(s.Exec(i, i%100, "row number "+strconv.Itoa(i), float64(i)/2))
	}
	check(tx.Commit())
	return one(db, "select max(id) from t")
}

func scan(db *sql.DB) (sum int64) {
	var id, kind int64
	var name string
	var weight float64
	rows := must(db.Query("select id, kind, name, weight from t"))
	for rows.Next() {
		check(rows.Scan(&id, &kind, &name, &weight))
		sum += id + kind + int64(len(name)) + int64(weight)
	}
	check(rows.Err())
	return sum
}

func point(db *sql.DB) (sum int64) {
	var name string
	var weight float64
	s := must(db.Prepare("select name, weight from t where id = ?"))
	for i := range rowCount / 2 {
		check(s.QueryRow(i*7919%rowCount).Scan(&name, &weight))
		sum += int64(len(name)) + int64(weight)
	}
	return sum
}
