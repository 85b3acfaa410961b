//go:build linux && amd64

package main

import (
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"tenon/internal/testenv"
)

var every = flag.Int("every", 31, "run every `n`th program of GCC's test suite")

var gccSuites = []string{"gcc.c-torture/execute", "g++.dg/eh", "g++.dg/init", "g++.dg/tls"}

// gccTests unpacks the suites into the user's cache, once, and returns their folder.
func gccTests(t *testing.T) string {
	archives, _ := filepath.Glob("/usr/src/gcc-12/gcc-12*.tar.xz")
	cache, err := os.UserCacheDir()
	if len(archives) == 0 || err != nil {
		testenv.Missing(t, "gcc-12-source")
	}
	dir := filepath.Join(cache, "tenon-test", filepath.Base(archives[0]))
	if _, err := os.Stat(dir); err == nil {
		return dir
	}
	if err := os.MkdirAll(dir+".new", 0o755); err != nil {
		t.Fatal(err)
	}
	args := []string{"-xf", archives[0], "-C", dir + ".new", "--strip-components=3", "--wildcards"}
	for _, suite := range gccSuites {
		args = append(args, "*/gcc/testsuite/"+suite)
	}
	testenv.Run(t, "tar", args...)
	if err := os.Rename(dir+".new", dir); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestGCCSuite(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "gcc", "g++")
	dir, scratch := gccTests(t), t.TempDir()
	var programs []string
	for _, suite := range gccSuites {
		sources, _ := filepath.Glob(filepath.Join(dir, suite, "*.[cC]"))
		programs = append(programs, slices.DeleteFunc(sources, func(path string) bool {
			return strings.HasSuffix(path, ".C") && !strings.Contains(string(testenv.Read(t, path)), "dg-do run")
		})...)
	}
	var linked, passed atomic.Int32
	var group errgroup.Group
	group.SetLimit(runtime.NumCPU())
	for i := 0; i < len(programs); i += *every {
		for _, level := range []string{"-O0", "-O2"} {
			group.Go(func() error {
				got, ran, err := runGCCTest(programs[i], level, scratch)
				if ran {
					linked.Add(1)
				}
				if ran && got.Status != testenv.Success {
					t.Errorf("%s %s: %+v", strings.TrimPrefix(programs[i], dir+"/"), level, got)
				} else if ran {
					passed.Add(1)
				}
				return err
			})
		}
	}
	if err := group.Wait(); err != nil || int(linked.Load()) < len(programs) / *every {
		t.Errorf("only %d programs pass when linked: %v", linked.Load(), err)
	}
	t.Logf("%d of the %d programs that pass when linked by gcc pass under tenon run", passed.Load(), linked.Load())
}

// runGCCTest runs a program with tenon, if it passes when gcc links it.
func runGCCTest(source, level, scratch string) (got testenv.Outcome, ran bool, err error) {
	text, err := os.ReadFile(source)
	if err != nil {
		return got, false, err
	}
	dir, err := os.MkdirTemp(scratch, "")
	if err != nil {
		return got, false, err
	}
	defer os.RemoveAll(dir)
	passes := func(program string, args ...string) bool {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Dir = dir
		got, err = testenv.Observe(cmd)
		return got.Status == testenv.Success
	}
	driver, compile := "gcc", []string{"-c", "-w", level, source}
	if strings.HasSuffix(source, ".C") {
		driver = "g++"
	}
	// Only directives that hold for every target.
	for _, directive := range regexp.MustCompile(`dg-(options|additional-options|additional-sources)\s+"([^"]*)"\s*}`).FindAllStringSubmatch(string(text), -1) {
		for word := range strings.FieldsSeq(directive[2]) {
			if directive[1] == "additional-sources" {
				word = filepath.Join(filepath.Dir(source), word)
			}
			compile = append(compile, word)
		}
	}
	if !passes(driver, compile...) {
		return got, false, err
	}
	objects, _ := filepath.Glob(filepath.Join(dir, "*.o"))
	if !passes(driver, append(objects, "-o", "linked", "-lm")...) || !passes("./linked") {
		return got, false, err
	}
	passes(binary, append([]string{"run"}, objects...)...)
	return got, true, err
}
