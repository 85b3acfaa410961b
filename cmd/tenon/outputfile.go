package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
)

// writeOutput writes a build product that appears whole or not at all; "-" is standard
// output. Like a linker, and unlike renameio, it does not wait for the disk, which
// would take longer than making the file.
func writeOutput(path string, content io.WriterTo) error { return writeOutputAs(path, 0o666, content) }

func writeOutputAs(path string, mode fs.FileMode, content io.WriterTo) error {
	if path == "-" {
		_, err := content.WriteTo(os.Stdout)
		return err
	}
	fill := func(name string, flags int) error {
		f, err := os.OpenFile(name, os.O_WRONLY|flags, mode)
		if err != nil {
			return err
		}
		_, err = content.WriteTo(f)
		return errors.Join(err, f.Close())
	}
	if isStream(path) {
		return fill(path, 0) // such as /dev/null, which must not be replaced
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	pending := filepath.Join(filepath.Dir(path), fmt.Sprintf(".tenon-%x", rand.Uint64()))
	defer os.Remove(pending)
	err := fill(pending, os.O_CREATE|os.O_EXCL)
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return &fs.PathError{Op: failure.Op, Path: path, Err: failure.Err}
	} else if err != nil {
		return err
	}
	return os.Rename(pending, path)
}

// isStream reports whether an output is not a file, so that nothing belongs beside it.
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
