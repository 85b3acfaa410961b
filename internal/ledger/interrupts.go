//go:build !wasm

package ledger

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// watchForInterrupts ends the process by the same signal, once the temporary files are gone.
func watchForInterrupts() {
	const hangUp = syscall.Signal(1) // which not every system names
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{os.Interrupt, syscall.SIGTERM, hangUp} {
		if !signal.Ignored(s) {
			signal.Notify(signals, s)
		}
	}
	go func() {
		s := <-signals
		removeTemporaries()
		signal.Reset(s)
		if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(s) == nil {
			time.Sleep(time.Second)
		}
		os.Exit(2)
	}()
}
