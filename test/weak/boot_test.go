//go:build linux

package weak

import (
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/internal/testsystem"
)

// The driver uses only a symbol whose CRC does not move between builds.
const witness = `#include <linux/module.h>
#include <generated/utsrelease.h>

static int __init witness_init(void)
{
	pr_err("witness for " UTS_RELEASE " is loaded\n");
	return 0;
}
module_init(witness_init);
MODULE_LICENSE("GPL");
`

func TestCarriedDriverLoadsAtBoot(t *testing.T) {
	t.Parallel()
	older, newer := testkernel.Pair(t)
	for _, generator := range []testsystem.Generator{testsystem.InitramfsTools, testsystem.Dracut} {
		t.Run(string(generator), func(t *testing.T) {
			t.Parallel()
			s := testsystem.New(t, generator, "linux-headers-"+older.Release)
			s.Write("/etc/dracut.conf.d/boot.conf", "dracutmodules=' dash base kernel-modules '\ndrivers=' witness '\n")
			loadEarly(s, generator, "witness")
			turnOn(t, s)

			// The first kernel is never booted, so it is spared its initramfs.
			s.Must("INITRD=No " + installReal(t, s, older))
			sources := map[string]string{"witness.c": witness, "Makefile": "obj-m := witness.o\n"}
			s.Must("dpkg -i " + s.Add(dkmsPackage("witness", 1, "", sources)))
			s.Must(installReal(t, s, newer))
			s.Must("dpkg -r linux-image-" + older.Release)
			s.Must("test ! -e /lib/modules/" + older.Release + "/updates/dkms/witness.ko")
			s.Must("modinfo -k " + newer.Release + " witness")
			s.Must("tenon kmod status")

			// Without a root file system, the guest gives up after loading its drivers.
			initramfs := s.Host("/boot/initrd.img-" + newer.Release)
			console, err := newer.BootInitramfs(initramfs, "rd.shell=0 rd.emergency=reboot")
			if err != nil || !strings.Contains(console, "witness for "+older.Release+" is loaded") {
				t.Errorf("the driver was not loaded (QEMU's error: %v):\n%s", err, console)
			}
		})
	}
}

// installReal returns the command that installs Debian's own package of a kernel. Its
// dependencies are there, but dpkg does not know them.
func installReal(t *testing.T, s *testsystem.System, k *testkernel.Kernel) string {
	s.Write("/root/kernel.deb", string(testenv.Read(t, must.Get(k.Deb()))))
	return "dpkg --force-depends -i /root/kernel.deb"
}
