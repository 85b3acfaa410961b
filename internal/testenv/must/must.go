// Package must turns errors into panics, for tests and benchmarks that cannot go on.
package must

// Get returns v, unless there is an error.
func Get[T any](v T, err error) T {
	Do(err)
	return v
}

// Do panics with err, unless that is nil.
func Do(err error) {
	if err != nil {
		panic(err)
	}
}
