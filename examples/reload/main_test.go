package main

import (
	"fmt"
	"testing"

	"tenon/internal/testenv"
)

func TestReloadsLoseNoCall(t *testing.T) {
	source := string(testenv.Read(t, "plugin/plugin.cc"))
	// With three, a version never gets the storage that the same one has left.
	var paths []string
	for version := 1; version <= 3; version++ {
		paths = append(paths, testenv.Compile(t, fmt.Sprint("g++ -DVERSION=", version), "plugin.cc", source))
	}
	calls, wrong, err := run(paths, 1000, func(int) {})
	if err != nil || calls == 0 || wrong != 0 {
		t.Errorf("%d of %d calls were wrong: %v", wrong, calls, err)
	}
}
