// Package test runs the whole library against compilers, emulators and real libraries.
package test

import (
	"errors"
	"strings"
	"testing"
	"unsafe"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func newLoader(t testing.TB, opts ...tenon.Option) *tenon.Loader {
	t.Helper()
	l := must.Get(tenon.New(opts...))
	t.Cleanup(func() { must.Do(l.Close()) })
	return l
}

// compileC builds an object with the compiler's default code model.
func compileC(t testing.TB, source string) string {
	t.Helper()
	return testenv.Compile(t, "gcc -O1", "module.c", source)
}

func loadC(t testing.TB, l *tenon.Loader, source string) *tenon.Module {
	t.Helper()
	return must.Get(l.Load(compileC(t, source)))
}

func bind[F any](t testing.TB, m *tenon.Module, name string) (f F) {
	t.Helper()
	must.Do(m.Bind(name, &f))
	return f
}

func callInt(t testing.TB, m *tenon.Module, name string) int32 {
	t.Helper()
	return int32(must.Get(m.Func(name)).Call())
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

// fails requires an error that holds the text and, unless that is nil, matches kind.
func fails(t testing.TB, err, kind error, text string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want %v with %q", err, kind, text)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// panicOf returns the error that f panics with.
func panicOf(f func()) (err error) {
	defer func() { err, _ = recover().(error) }()
	f()
	return nil
}

func cText(p *byte) (s string) {
	for ; *p != 0; p = (*byte)(unsafe.Add(unsafe.Pointer(p), 1)) {
		s += string(rune(*p))
	}
	return s
}

// ownCopy copies a system library, so that tenon loads it and does not leave it to dlopen.
func ownCopy(t *testing.T, name string) string {
	t.Helper()
	return testenv.Write(t, name, testenv.Read(t, testenv.Library(t, name)))
}
