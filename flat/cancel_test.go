//go:build unix

package flat_test

import (
	"context"
	"errors"
	"os"
	"testing"
	"time"

	"tenon/flat"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func TestContextStopsTheCompiler(t *testing.T) {
	stuck := testenv.Write(t, "clang", []byte("#!/bin/sh\nexec sleep 120\n"))
	must.Do(os.Chmod(stuck, 0o755))
	source := testenv.Write(t, "plugin.c", nil)
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	start := time.Now()
	for _, target := range []string{"x86_64-pc-windows-msvc", "x86_64-linux-gnu"} {
		options := flat.Options{Target: target, Compiler: stuck}
		if _, err := flat.BuildContext(ctx, options, source); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("BuildContext for %s: %v", target, err)
		}
		if _, err := flat.CompileContext(ctx, options, source); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("CompileContext for %s: %v", target, err)
		}
	}
	if time.Since(start) > time.Minute {
		t.Error("the compiler ran to its end")
	}
}
