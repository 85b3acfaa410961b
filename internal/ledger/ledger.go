// Package ledger notes the files that one run of the command has read, so that it replaces none of them,
// and its temporary files, so that an interrupt leaves none. In a library's caller it does nothing.
package ledger

import (
	"os"
	"slices"
	"sync"
	"sync/atomic"
)

var (
	kept atomic.Bool

	lock      sync.Mutex
	read      []string
	temporary = map[string]bool{}
	watching  sync.Once
)

// Keep starts the ledger.
func Keep() { kept.Store(true) }

// IsKept tells whether it is worth finding out what another program has read.
func IsKept() bool { return kept.Load() }

// Read notes some inputs.
func Read(paths ...string) {
	if !kept.Load() {
		return
	}
	lock.Lock()
	defer lock.Unlock()
	read = append(read, paths...)
}

// WasRead reports whether a file is among the inputs, under any name.
func WasRead(file os.FileInfo) bool {
	lock.Lock()
	defer lock.Unlock()
	return slices.ContainsFunc(read, func(path string) bool {
		input, err := os.Stat(path)
		return err == nil && os.SameFile(file, input)
	})
}

// Temporary calls create, which makes a file or a folder and returns its path. An interrupt removes
// that, until remove does. Call remove even if the file has been renamed.
func Temporary(create func() (string, error)) (path string, remove func(), err error) {
	if kept.Load() {
		watching.Do(watchForInterrupts)
	}
	lock.Lock()
	defer lock.Unlock()
	if path, err = create(); err != nil {
		return "", func() {}, err
	}
	temporary[path] = true
	return path, func() {
		lock.Lock()
		defer lock.Unlock()
		_ = os.RemoveAll(path)
		delete(temporary, path)
	}, nil
}

// Uninterrupted runs some steps that an interrupt must not part.
func Uninterrupted(steps func() error) error {
	lock.Lock()
	defer lock.Unlock()
	return steps()
}

// removeTemporaries keeps the lock, so that no more are made.
func removeTemporaries() {
	lock.Lock()
	for path := range temporary {
		_ = os.RemoveAll(path)
	}
}
