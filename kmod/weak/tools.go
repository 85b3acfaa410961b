package weak

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"tenon/kmod"
)

func isThisSystem(root *kmod.Root) bool { return root.Dir() == filepath.Dir(root.Dir()) }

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
func run(program string, args ...string) error {
	return write(func() error {
		output, err := exec.Command(program, args...).CombinedOutput()
		if err != nil {
			return fmt.Errorf("%s: %w%s", program, err, strings.TrimRight("\n"+string(output), "\n"))
		}
		return nil
	})
}
