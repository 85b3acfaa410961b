package testkernel

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// apt runs one of apt's programs in a folder. With an architecture, such as "arm64", it uses lists
// of its own, so that this machine need not know of that architecture.
func apt(architecture, dir, program string, args ...string) (string, error) {
	if architecture == "" {
		return output(dir, program, args...)
	}
	options := func(state string) []string {
		return []string{
			"-o", "APT::Architecture=" + architecture, "-o", "APT::Architectures=" + architecture,
			"-o", "Dir::State::Lists=" + state, "-o", "Dir::Cache=" + state, "-o", "Dir::State::status=/dev/null",
		}
	}
	// The lists are renewed when this machine's own have come to name other kernels.
	native, err := packageNames("")
	if err != nil {
		return "", err
	}
	name := fmt.Sprintf("lists-%s-%.8x", architecture, sha256.Sum256(fmt.Append(nil, native)))
	state, err := cached(name, func(state string) error {
		if err := os.Mkdir(filepath.Join(state, "partial"), 0o755); err != nil {
			return err
		}
		_, err := output("", "apt-get", append(options(state), "-qq", "-o", "Acquire::Retries=3", "update")...)
		return err
	})
	if err != nil {
		return "", err
	}
	return output(dir, program, append(options(state), args...)...)
}

// architectureOf returns that of a release or a flavour, or "" for this machine's own.
func architectureOf(release string) string {
	for _, ending := range []struct{ flavour, architecture string }{{"arm64", "arm64"}, {PPC64, "ppc64el"}} {
		if strings.HasSuffix(release, ending.flavour) {
			return ending.architecture
		}
	}
	return ""
}

// qualified names a package for the architecture of a release, as Deb takes it.
func qualified(name, release string) string {
	return strings.TrimSuffix(name+":"+architectureOf(release), ":")
}

// A board is how a kernel is built for and booted.
type board struct {
	tools   string // the prefix of the compiler and binutils
	qemu    string
	options []string
	// console and output are the guest's two serial ports.
	console, output string
}

func (k *Kernel) board() board {
	if architectureOf(k.Release) == "arm64" {
		return board{tools: "aarch64-linux-gnu-", qemu: "qemu-system-aarch64", console: "ttyAMA0", output: "ttyS0",
			// The architected algorithm for pointer authentication is very slow to emulate.
			options: []string{"-machine", "virt", "-cpu", "max,pauth-impdef=on,sve=off",
				"-chardev", "file,id=output,path=output", "-device", "pci-serial,chardev=output"}}
	}
	return board{qemu: "qemu-system-x86_64", console: "ttyS0", output: "ttyS1",
		options: []string{"-serial", "file:output"}}
}

// Tool returns the name of a compiler or one of binutils, such as "strip", for the kernel's machine.
func (k *Kernel) Tool(name string) string { return k.board().tools + name }
