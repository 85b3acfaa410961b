package weak

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// write makes each change to the root, so that tests can stop an update at any of them.
var write = func(change func() error) error { return change() }

func makeFolder(host string) error { return write(func() error { return os.MkdirAll(host, 0o755) }) }

func symlink(target, host string) error {
	return write(func() error { return os.Symlink(target, host) })
}

func rename(from, to string) error { return write(func() error { return os.Rename(from, to) }) }

func removeAll(host string) error { return write(func() error { return os.RemoveAll(host) }) }

// remove deletes a file, if it is there.
func remove(host string) error {
	err := write(func() error { return os.Remove(host) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// pruneFolders removes a folder and those above it while they are empty, short of top.
func pruneFolders(host, top string) {
	for host != top && remove(host) == nil {
		host = filepath.Dir(host)
	}
}

// create writes a new file, and if it is precious, through to the disk.
func create(host string, data []byte, precious bool) error {
	if err := write(func() error { return os.WriteFile(host, data, 0o644) }); err != nil || !precious {
		return err
	}
	return flush(host)
}

// flush waits until a file is on the disk. Some file systems only then admit to being full.
func flush(host string) error {
	return write(func() error {
		file, err := os.OpenFile(host, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(file.Sync(), file.Close())
	})
}

// steps runs each function until one fails.
func steps(all ...func() error) error {
	for _, step := range all {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// findTool looks on the PATH, then where an ordinary user's PATH does not. It returns ""
// if there is no such program.
func findTool(name string) string {
	for _, dir := range []string{"", "/usr/sbin/", "/sbin/"} {
		if found, err := exec.LookPath(dir + name); err == nil {
			return found
		}
	}
	return ""
}

// run runs a program that writes under the root. Its output shows only if it fails.
func run(ctx context.Context, program string, args ...string) error {
	return write(func() error {
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) } // so that it cleans up
		cmd.WaitDelay = 5 * time.Second
		output, err := cmd.CombinedOutput()
		if err != nil {
			return fmt.Errorf("%s: %w%s", program, cmp.Or(ctx.Err(), err), strings.TrimRight("\n"+string(output), "\n"))
		}
		return nil
	})
}
