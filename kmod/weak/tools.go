package weak

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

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
