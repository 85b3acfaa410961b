//go:build linux

package weak

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"tenon/internal/testenv/must"
	"tenon/internal/testsystem"
)

// A slot is a driver on a kernel.
type slot struct{ driver, kernel string }

// A view is what tools other than tenon say of a system.
type view struct {
	bootable      []string
	withInitramfs []string
	// picked and early are what modprobe would load from the root and from the initramfs.
	picked, early map[slot]build
	// registered has the drivers that DKMS knows, and onDisk those in some kernel's folder.
	registered, onDisk []string
}

// survey prints one fact a line. A dangling link makes modinfo fail, and counts as nothing.
const survey = `
resolve() {
	for driver in $drivers; do
		file=$(modprobe -d $2 -S $kernel --show-depends $driver 2>/dev/null) || continue
		version=$(modinfo -F version ${file##*insmod }) || continue
		echo $1 $kernel $driver $version $(modinfo -F vermagic ${file##*insmod })
	done
}
for image in /boot/vmlinuz-*; do
	[ -e $image ] || continue
	kernel=${image#/boot/vmlinuz-}
	echo bootable $kernel
	resolve picked /
	[ -e /boot/initrd.img-$kernel ] || continue
	echo initramfs $kernel
	early=$(mktemp -d)
	zstd -dc /boot/initrd.img-$kernel | cpio --quiet -id -D $early lib '*lib/modules/*'
	[ -e $early/lib ] || ln -s usr/lib $early/lib
	resolve early $early
	rm -r $early
done
for source in /var/lib/dkms/*/*/source; do
	[ ! -L $source ] || echo registered $(echo $source | cut -d/ -f5)
done
for file in $(find /lib/modules/*/extra /lib/modules/*/updates /lib/modules/*/weak-updates -name '*.ko' -xtype f); do
	echo disk $(modinfo -F name $file)
done
`

func moduleName(driver string) string { return strings.ReplaceAll(driver, "-", "_") }

func observe(s *testsystem.System) view {
	v := view{picked: map[slot]build{}, early: map[slot]build{}}
	for line := range strings.Lines(s.Must(fmt.Sprintf("drivers=%q", strings.Join(drivers, " ")) + survey)) {
		words := strings.Fields(line)
		switch words[0] {
		case "bootable":
			v.bootable = append(v.bootable, words[1])
		case "initramfs":
			v.withInitramfs = append(v.withInitramfs, words[1])
		case "registered":
			v.registered = append(v.registered, words[1])
		case "disk":
			v.onDisk = append(v.onDisk, words[1])
		case "picked":
			v.picked[slot{words[2], words[1]}] = build{must.Get(strconv.Atoi(words[3])), words[4]}
		case "early":
			v.early[slot{words[2], words[1]}] = build{must.Get(strconv.Atoi(words[3])), words[4]}
		}
	}
	return v
}

// slots lists every driver on every bootable kernel.
func (v view) slots() []slot {
	var all []slot
	for _, kernel := range v.bootable {
		for _, driver := range drivers {
			all = append(all, slot{driver, kernel})
		}
	}
	return all
}

// knows reports whether the system has or wants an out-of-tree driver.
func (v view) knows(driver string) bool {
	return slices.Contains(v.registered, driver) || slices.Contains(v.onDisk, moduleName(driver))
}

// lacks reports whether a kernel goes without a driver that the system knows.
func (v view) lacks(at slot) bool {
	got := v.picked[at]
	return v.knows(at.driver) && (!got.outOfTree() || !got.fits(at.driver, at.kernel))
}

// stale reports whether a kernel has an initramfs that disagrees with its root about a driver.
func (v view) stale(at slot) bool {
	return slices.Contains(v.withInitramfs, at.kernel) && v.early[at] != v.picked[at]
}
