// Command reload replaces a plugin while goroutines go on calling it.
//
//	g++ -c -DVERSION=1 -o one.o examples/reload/plugin/plugin.cc
//	g++ -c -DVERSION=2 -o two.o examples/reload/plugin/plugin.cc
//	go run ./examples/reload -n 100000 one.o two.o
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"

	"tenon"
)

// version is one build of the plugin. In a loader of its own, it shares nothing with the
// one before it, not even the static variables of inline functions.
type version struct {
	loader *tenon.Loader
	module *tenon.Module
	double func(int64) int64
}

type plugin struct{ current atomic.Pointer[version] }

// reload puts the new version in place first, so that there always is one to call.
func (p *plugin) reload(ctx context.Context, path string) (err error) {
	v := new(version)
	if v.loader, err = tenon.New(); err != nil {
		return err
	}
	if v.module, err = v.loader.Load(path); err == nil {
		err = v.module.Bind("plugin_double", &v.double)
	}
	if err != nil {
		return errors.Join(err, v.loader.Close())
	}
	old := p.current.Swap(v)
	if old == nil {
		return nil
	}
	if err := old.module.UnloadWhenIdle(ctx); err != nil {
		return err
	}
	return old.loader.Close()
}

// double calls the current version. A call that is turned away has not begun, so it can
// be made again.
func (p *plugin) double(n int64) (result int64) {
	defer func() {
		problem := recover()
		if err, ok := problem.(error); ok && errors.Is(err, tenon.ErrUnloaded) {
			result = p.double(n)
		} else if problem != nil {
			panic(problem)
		}
	}()
	return p.current.Load().double(n)
}

// run loads the files in turn, under calls from 8 goroutines.
func run(paths []string, reloads int, progress func(done int)) (calls, wrong int64, err error) {
	var p plugin
	if err := p.reload(context.Background(), paths[0]); err != nil {
		return 0, 0, err
	}
	var stop atomic.Bool
	var made, failed atomic.Int64
	var callers sync.WaitGroup
	for range 8 {
		callers.Go(func() {
			for !stop.Load() {
				if n := made.Add(1); p.double(n) != 2*n {
					failed.Add(1)
				}
				runtime.Gosched() // as a server would, between requests
			}
		})
	}
	for done := 1; done <= reloads && err == nil; done++ {
		err = p.reload(context.Background(), paths[done%len(paths)])
		progress(done)
	}
	stop.Store(true)
	callers.Wait()
	return made.Load(), failed.Load(), errors.Join(err, p.current.Load().loader.Close())
}

func residentKiB() (size int) {
	status, _ := os.ReadFile("/proc/self/status")
	_, rest, _ := strings.Cut(string(status), "VmRSS:")
	_, _ = fmt.Sscan(rest, &size)
	return size
}

func main() {
	reloads := flag.Int("n", 1000, "how often to reload")
	flag.Parse()
	if flag.NArg() == 0 {
		log.Fatal("name the builds of the plugin")
	}
	calls, wrong, err := run(flag.Args(), *reloads, func(done int) {
		if done%max(*reloads/10, 1) == 0 {
			fmt.Printf("%d reloads, %d KiB resident\n", done, residentKiB())
		}
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d calls, %d wrong\n", calls, wrong)
}
