package native

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"tenon/internal/link"
	"tenon/internal/native/host"
)

// The C library sizes and aligns static thread-local storage once, as a process
// starts. To get more, the process starts again with these variables changed, and
// with restartVariable saying how to put everything back.
const restartVariable = "TENON_RESTARTED"

var changedVariables = [...]string{"GLIBC_TUNABLES", "LD_PRELOAD"}

type restartState struct {
	count       int
	room, align uint64
	stack       uint64 // the limit on the stack before it was raised
	preload     int    // a descriptor, or 0
}

// resumeRestart undoes what Restart did to the environment, so that the program
// does not see it.
func resumeRestart() (s restartState) {
	if n, _ := fmt.Sscan(os.Getenv(restartVariable), &s.count, &s.room, &s.align, &s.stack, &s.preload); n != 5 {
		return restartState{}
	}
	_ = os.Unsetenv(restartVariable)
	for _, name := range changedVariables {
		_ = os.Unsetenv(name)
		if old, ok := os.LookupEnv(restartVariable + name); ok {
			_, _ = os.Setenv(name, old), os.Unsetenv(restartVariable+name)
		}
	}
	if s.preload != 0 {
		syscall.CloseOnExec(s.preload)
	}
	setStackLimit(func(uint64) uint64 { return s.stack })
	return s
}

func setStackLimit(change func(old uint64) uint64) {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_STACK, &limit) == nil {
		limit.Cur = min(change(limit.Cur), limit.Max)
		_ = unix.Setrlimit(unix.RLIMIT_STACK, &limit)
	}
}

// Restart runs this executable again, with room for the storage. It returns if that
// cannot be done, or has been tried too often.
func (h *Handover) Restart(need *StaticTLSError) {
	const mostRestarts, usualAlign = 16, 64
	s := h.restart
	s.count, s.room, s.align, s.preload = s.count+1, s.room+need.room(), max(s.align, need.Align), 0
	if s.count > mostRestarts {
		return
	}
	added := map[string]string{"GLIBC_TUNABLES": tlsTunable + "=" + strconv.FormatUint(s.room, 10)}
	if s.align > usualAlign {
		// A library that is there from the start raises the alignment for all.
		block := &Block{symbol: "tenon_tls_align"}
		data, _ := carrier(block, link.TLS{Size: 1, Align: s.align})
		path, file, err := host.MemoryFile(block.symbol, data)
		if err != nil {
			return
		}
		defer host.CloseFile(file)
		_, _ = unix.FcntlInt(uintptr(file), unix.F_SETFD, 0)
		added["LD_PRELOAD"], s.preload = path, file
	}
	var env []string
	for _, entry := range os.Environ() {
		if name, old, _ := strings.Cut(entry, "="); name == changedVariables[0] || name == changedVariables[1] {
			env, added[name] = append(env, restartVariable+entry), strings.Trim(old+":"+added[name], ":")
		} else {
			env = append(env, entry)
		}
	}
	for name, value := range added {
		env = append(env, name+"="+value)
	}
	// Each thread's storage comes out of its stack, whose default size is this limit.
	setStackLimit(func(old uint64) uint64 { s.stack = old; return max(old, old+s.room) })
	env = append(env, fmt.Sprintf("%s=%d %d %d %d %d", restartVariable, s.count, s.room, s.align, s.stack, s.preload))
	if self, err := os.Executable(); err == nil {
		_ = syscall.Exec(self, os.Args, env)
	}
	setStackLimit(func(uint64) uint64 { return s.stack })
}
