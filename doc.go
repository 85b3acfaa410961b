// Package tenon links compiled code into a running Go program, without cgo.
//
// A [Loader] turns relocatable objects and archives into a [Module], whose
// functions Go can call and which can call back into Go:
//
//	l, err := tenon.New()
//	defer l.Close()
//	m, err := l.Load("query.o", "libsqlite3.a")
//	var version func() string
//	err = m.Bind("sqlite3_libversion", &version)
//
// It also loads shared objects and ERL modules, and with [WithMemory] it links for
// another machine instead.
//
// Everything in the package is safe for concurrent use. Loading a module runs its
// code with all the rights of the process: the loader is no sandbox.
package tenon
