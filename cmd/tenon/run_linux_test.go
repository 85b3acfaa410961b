package main

import (
	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sys/unix"
)

func init() {
	// need-mdwe: skips on a kernel without that policy.
	scriptCommands["need-mdwe"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		if _, err := unix.PrctlRetInt(unix.PR_GET_MDWE, 0, 0, 0, 0); err != nil {
			ts.Value(testKey{}).(testscript.T).Skip("PR_SET_MDWE needs Linux 6.3")
		}
	}
}
