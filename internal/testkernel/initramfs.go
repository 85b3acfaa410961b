package testkernel

import (
	"context"
	"os/exec"
	"time"
)

// BootInitramfs starts the kernel in QEMU with an initramfs that someone else made, without
// a disk or a network. It returns the console's text once the guest halts or reboots.
func (k *Kernel) BootInitramfs(initramfs, cmdline string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	qemu := exec.CommandContext(ctx, "qemu-system-x86_64", "-accel", "tcg", "-nic", "none", "-m", "512",
		"-nodefaults", "-display", "none", "-no-reboot", "-serial", "stdio",
		"-kernel", k.Image(), "-initrd", initramfs,
		"-append", "console=ttyS0 quiet panic=-1 oops=panic no_timer_check cryptomgr.notests "+cmdline)
	console, err := qemu.CombinedOutput()
	return string(console), err
}
