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

// writeOutputs makes some files side by side, and only then puts them in place, in order.
// So each appears whole or not at all, and a failure to write one replaces none. Like a
// linker, it does not wait for the disk, which would take longer than making the files.
func writeOutputs(outputs ...output) error {
	var files, streams []output
	for _, o := range outputs {
		if isStream(o.path) {
			streams = append(streams, o)
		} else if o.path != "" {
			if target, err := filepath.EvalSymlinks(o.path); err == nil {
				o.path = target
			}
			files = append(files, o)
		}
	}
	pending, failures := make([]string, len(files)), make([]error, len(files))
	parallel.For(len(files), func(i int) {
		pending[i] = filepath.Join(filepath.Dir(files[i].path), fmt.Sprintf(".tenon-%x", rand.Uint64()))
		failures[i] = files[i].writeAt(pending[i], os.O_CREATE|os.O_EXCL)
	})
	err := cmp.Or(failures...)
	for i := 0; i < len(streams) && err == nil; i++ {
		err = streams[i].writeAt(streams[i].path, 0)
	}
	for i, o := range files {
		if err == nil {
			err = os.Rename(pending[i], o.path)
		}
		if err != nil {
			_ = os.Remove(pending[i])
		}
	}
	return err
}

func (o output) writeAt(name string, flags int) error {
	if name == "-" {
		return o.write(os.Stdout)
	}
	mode := fs.FileMode(0o666)
	if o.executable {
		mode = 0o777
	}
	f, err := os.OpenFile(name, os.O_WRONLY|flags, mode)
	if err == nil {
		err = errors.Join(o.write(f), f.Close())
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return &fs.PathError{Op: failure.Op, Path: o.path, Err: failure.Err}
	}
	return err
}

// isStream reports whether an output is not a file, as /dev/null is not, so that it
// must not be replaced and nothing belongs beside it.
func isStream(path string) bool {
	info, err := os.Stat(path)
	return path == "-" || err == nil && !info.Mode().IsRegular()
}

// checkOutputs refuses outputs that would replace each other, or an input. Empty
// paths are files that were not asked for.
func checkOutputs(outputs, inputs []string) error {
	outputs = slices.DeleteFunc(outputs, func(path string) bool { return path == "" })
	for i, output := range outputs {
		if slices.ContainsFunc(outputs[:i], func(other string) bool { return filepath.Clean(other) == filepath.Clean(output) }) {
			return fmt.Errorf("%s is named for two outputs", output)
		}
		old, err := os.Stat(output)
		if err == nil && old.Mode().IsRegular() && slices.ContainsFunc(inputs, func(input string) bool {
			info, err := os.Stat(input)
			return err == nil && os.SameFile(old, info)
		}) {
			return fmt.Errorf("%s is an input, and would be overwritten", output)
		}
	}
	return nil
}
