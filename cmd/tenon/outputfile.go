package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"tenon/internal/ledger"
	"tenon/internal/object"
	"tenon/internal/parallel"
)

// An output is a build product. Its path is "-" for standard output, or "" if it was not
// asked for.
type output struct {
	path       string
	write      func(io.Writer) error
	executable bool
}

func bytesOutput(path string, content func() []byte) output {
	return output{path: path, write: func(w io.Writer) error {
		_, err := w.Write(content())
		return err
	}}
}

// writeOutputs is the one way in which a command writes its products. It replaces no file that
// the run has read. Streams come first, so that a reader that goes away leaves nothing behind.
func writeOutputs(outputs ...output) error {
	var files, streams []output
	for _, o := range outputs {
		if isStream(o.path) {
			streams = append(streams, o)
		} else if o.path != "" {
			files = append(files, o)
		}
	}
	targets, err := targetsOf(files)
	for i := 0; i < len(streams) && err == nil; i++ {
		err = streams[i].writeStream()
	}
	if err != nil {
		return err
	}
	return replaceFiles(files, targets)
}

// targetsOf follows links, and refuses outputs that would replace each other or an input.
func targetsOf(files []output) (targets []string, err error) {
	for _, o := range files {
		target, err := filepath.EvalSymlinks(o.path)
		if err != nil {
			folder, _ := filepath.EvalSymlinks(object.Beside(o.path, "."))
			target = filepath.Join(cmp.Or(folder, filepath.Dir(o.path)), filepath.Base(o.path))
		}
		if target, err = filepath.Abs(target); err != nil {
			return nil, err
		}
		if slices.Contains(targets, target) {
			return nil, fmt.Errorf("%s is named for two outputs", o.path)
		}
		if old, err := os.Stat(target); err == nil && ledger.WasRead(old) {
			return nil, fmt.Errorf("%s is an input, and would be overwritten", o.path)
		}
		targets = append(targets, target)
	}
	return targets, nil
}

// replaceFiles makes some files side by side, and only then puts them in place, in order.
// So each appears whole or not at all, and a failure to write one replaces none. Like a
// linker, it does not wait for the disk, which would take longer than making the files.
func replaceFiles(files []output, targets []string) error {
	pending, failures := make([]*os.File, len(files)), make([]error, len(files))
	for i, o := range files {
		mode := fs.FileMode(0o666)
		if o.executable {
			mode = 0o777
		}
		_, remove, err := ledger.Temporary(func() (name string, err error) {
			name = filepath.Join(filepath.Dir(targets[i]), fmt.Sprintf(".tenon-%x", rand.Uint64()))
			pending[i], err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
			return name, err
		})
		if err != nil {
			return o.blame(err)
		}
		defer remove()
	}
	parallel.For(len(files), func(i int) {
		failures[i] = files[i].blame(errors.Join(files[i].write(pending[i]), pending[i].Close()))
	})
	return ledger.Uninterrupted(func() error {
		err := cmp.Or(failures...)
		for i := 0; i < len(files) && err == nil; i++ {
			err = os.Rename(pending[i].Name(), targets[i])
		}
		return err
	})
}

// blame puts the output's name in an error, in place of a temporary one.
func (o output) blame(err error) error {
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return &fs.PathError{Op: failure.Op, Path: o.path, Err: failure.Err}
	}
	return err
}

func (o output) writeStream() error {
	switch descriptorOf(o.path) {
	case 1:
		return o.write(os.Stdout)
	case 2:
		return o.write(os.Stderr)
	}
	flags := os.O_WRONLY
	if descriptorOf(o.path) >= 0 { // opening it again starts at its beginning
		flags |= os.O_APPEND
	}
	f, err := os.OpenFile(o.path, flags, 0)
	if err != nil {
		return err
	}
	return errors.Join(o.write(f), f.Close())
}

// descriptorOf returns the number of the open file that a name such as /dev/stdout stands for, or -1.
func descriptorOf(path string) int {
	if path == "-" {
		return 1
	}
	const mostLinks = 8
	for range mostLinks {
		folder, _ := filepath.EvalSymlinks(object.Beside(path, "."))
		number, err := strconv.Atoi(filepath.Base(path))
		if err == nil && (folder == "/dev/fd" || folder == fmt.Sprintf("/proc/%d/fd", os.Getpid())) {
			return number
		}
		target, err := os.Readlink(path)
		if err != nil {
			break
		}
		path = object.Beside(path, target)
	}
	return -1
}

// isStream reports whether an output is a device, a pipe or a file that is open already, so that it
// must not be replaced and nothing belongs beside it.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() || descriptorOf(path) >= 0
}
