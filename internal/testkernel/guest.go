package testkernel

import (
	"context"
	"crypto/sha256"
	_ "embed" // for tryload's source
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"
)

//go:embed guest/tryload.c
var tryloadSource []byte

// Guest is one boot of a kernel in QEMU, with KASLR and without a network.
type Guest struct {
	// Script runs in busybox's shell, with /proc, /sys and /dev mounted. Beside
	// busybox's commands it has "tryload FILE [PARAMETERS]", which loads a module
	// and prints OK or the name of the errno.
	Script string
	// Files maps a path in the guest to the file or folder here that is copied to
	// it. Links inside a folder stay links.
	Files map[string]string
	// Programs are copied to the same absolute path in the guest, with their shared
	// libraries. Call them by that path, since busybox prefers its own commands.
	Programs []string
	// Cmdline is added to the kernel's command line.
	Cmdline string
}

const initScript = `#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev /tmp /busybox
/bin/busybox --install -s /busybox
export PATH=/bin:/sbin:/usr/bin:/usr/sbin:/busybox
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev
exec >/dev/OUTPUT 2>&1
stty raw </dev/OUTPUT
sh /script
echo ` + endMark + `
stty sane </dev/OUTPUT # waits for the output to drain
poweroff -f
`

const endMark = "tenon-guest-finished"

// Run is Boot for a test.
func (k *Kernel) Run(t testing.TB, g Guest) string {
	t.Helper()
	out, err := k.Boot(g)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

// Boot runs a guest and returns what its script printed, without the kernel's
// messages (the script can run dmesg). An oops is an error that quotes the console.
func (k *Kernel) Boot(g Guest) (string, error) {
	dir, err := os.MkdirTemp("", "tenon-guest")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if err := g.pack(dir, k); err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 15*time.Minute)
	defer cancel()
	const cmdline = " quiet panic=-1 oops=panic no_timer_check cryptomgr.notests log_buf_len=4M "
	board := k.board()
	qemu := exec.CommandContext(ctx, board.qemu, append([]string{"-accel", "tcg", "-nic", "none", "-m", "1024",
		"-nodefaults", "-display", "none", "-no-reboot", "-serial", "file:console",
		"-kernel", k.Image(), "-initrd", "initrd", "-append", "console=" + board.console + cmdline + g.Cmdline,
	}, board.options...)...)
	qemu.Dir = dir
	complaint, err := qemu.CombinedOutput()
	printed, _ := os.ReadFile(filepath.Join(dir, "output"))
	out, _, finished := strings.Cut(string(printed), endMark)
	if err != nil || !finished {
		console, _ := os.ReadFile(filepath.Join(dir, "console"))
		return out, errors.Join(err, fmt.Errorf("the guest did not finish\n%s%s\n%s", complaint, out, console))
	}
	return out, nil
}

// pack writes the guest's initrd into dir.
func (g Guest) pack(dir string, k *Kernel) error {
	busybox, err := Package(qualified("busybox-static", k.Release))
	if err == nil {
		busybox, err = only(busybox+"/bin/busybox", busybox+"/usr/bin/busybox")
	}
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%s-%.8x", k.Tool("tryload"), sha256.Sum256(tryloadSource))
	tools, err := cached(name, func(dir string) error {
		err := os.WriteFile(filepath.Join(dir, "tryload.c"), tryloadSource, 0o644)
		if err == nil {
			_, err = output(dir, k.Tool("gcc"), "-Os", "-static", "-s", "-o", "tryload", "tryload.c")
		}
		return err
	})
	if err != nil {
		return err
	}
	files := [][2]string{{"/bin/busybox", busybox}, {"/bin/tryload", tools + "/tryload"}}
	for _, program := range g.Programs {
		libraries, _ := output("", "ldd", program) // fails for a static program
		for _, path := range append(regexp.MustCompile(`/\S+`).FindAllString(libraries, -1), program) {
			files = append(files, [2]string{path, path})
		}
	}
	for to, from := range g.Files {
		files = append(files, [2]string{to, from})
	}
	root := filepath.Join(dir, "root")
	for _, file := range files {
		to := filepath.Join(root, file[0])
		if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
			return err
		}
		if _, err := output("", "cp", "-RHT", file[1], to); err != nil {
			return err
		}
	}
	init := strings.ReplaceAll(initScript, "OUTPUT", k.board().output)
	err = errors.Join(os.WriteFile(root+"/init", []byte(init), 0o755),
		os.WriteFile(root+"/script", []byte(g.Script), 0o644))
	if err == nil {
		_, err = output(root, "sh", "-c", "find . | cpio --quiet -o -H newc -R 0:0 >../initrd")
	}
	return err
}
