//go:build linux

package testsystem

import (
	"context"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"tenon/internal/testenv"
)

// isolated keeps a command from the network, and ends its mounts and children with it.
func isolated(root string) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Chroot:       root,
		Cloneflags:   syscall.CLONE_NEWPID | syscall.CLONE_NEWNET,
		Unshareflags: syscall.CLONE_NEWNS, // here, Go also makes all mounts private
	}
}

var mayIsolate = sync.OnceValue(func() error {
	cmd := exec.Command("/bin/true")
	cmd.SysProcAttr = isolated("/")
	return cmd.Run()
})

// Try runs a shell script in the system. The script stops at the first command that fails.
func (s *System) Try(script string) testenv.Outcome {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 10*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/bin/sh", "-ec", "mount -n -t proc proc /proc\n"+script)
	cmd.Dir = "/"
	cmd.Env = []string{"PATH=/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root", "DEBIAN_FRONTEND=noninteractive"}
	cmd.SysProcAttr = isolated(s.dir)
	outcome, err := testenv.Observe(cmd)
	if err != nil {
		s.t.Fatal(err)
	}
	return outcome
}

// Must runs a script that has to succeed, and returns its standard output.
func (s *System) Must(script string) string {
	s.t.Helper()
	outcome := s.Try(script)
	if outcome.Status != testenv.Success {
		s.t.Fatalf("%s: %s\n%s%s", script, outcome.Status, outcome.Stdout, outcome.Stderr)
	}
	return outcome.Stdout
}
