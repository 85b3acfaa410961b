package kernel

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"tenon/kmod/internal/rootfs"
	"tenon/kmod/internal/verity"
	"tenon/kmod/internal/vmlinux"
)

// Has may unpack the image, so ask it only when a verdict hangs on the answer. An old release
// proves nothing, since distributions backport.
func (k *Kernel) Has(f vmlinux.Feature) verity.Verity {
	allowed := k.Option(f.Option)
	if allowed == verity.No {
		return verity.No
	}
	if allowed == verity.Yes && (f.Since == "" || k.IsAtLeast(f.Since)) {
		return verity.Yes
	}
	if facts, err := k.Facts(); err == nil {
		return verity.Of(slices.Contains(facts.Messages, f.Message))
	}
	return verity.Unknown
}

// Option tells whether the config has an option, or a module for it. It always has "".
func (k *Kernel) Option(name string) verity.Verity {
	c, _ := k.Config() // Check reports the error
	if name != "" && c == nil {
		return verity.Unknown
	}
	return verity.Of(name == "" || c.Has(name))
}

// IsAtLeast is false if the release is unknown.
func (k *Kernel) IsAtLeast(release string) bool {
	return rootfs.IsNumbered(k.Release) && rootfs.CompareReleases(k.Release, release) >= 0
}

// A Lineage is a family of kernels whose patches change the loader, and leave no other trace.
type Lineage int8

// The lineages.
const (
	OtherLineage Lineage = iota
	Debian
	Ubuntu
	RedHat // and Fedora
	SUSE
	Android
)

var redHatRelease = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\.(el|fc)\d`) })

func (k *Kernel) readLineage() Lineage {
	build, _ := k.Build()
	switch {
	case strings.Contains(build.Version, "Ubuntu"), k.Option("CONFIG_VERSION_SIGNATURE") == verity.Yes:
		return Ubuntu
	case redHatRelease().MatchString(k.Release), k.Option("CONFIG_RH_KABI_SIZE_ALIGN_CHECKS") == verity.Yes:
		return RedHat
	case k.Option("CONFIG_SUSE_KERNEL") == verity.Yes:
		return SUSE
	case strings.Contains(k.Release, "-android"), k.Option("CONFIG_ANDROID_KABI_RESERVE") == verity.Yes:
		return Android
	case strings.Contains(build.Version, " Debian "), strings.Contains(build.Version, " Kali "):
		return Debian
	case k.Has(vmlinux.DebianHashes) == verity.Yes,
		k.Has(vmlinux.DebianWiki) == verity.Yes: // built from Debian's source
		return Debian
	}
	return OtherLineage
}

// DemandsEveryCRC tells whether an import without a record in __versions is refused. Mainline has only
// warned since 4.9, and Debian has undone that. Both print the same words.
func (k *Kernel) DemandsEveryCRC() verity.Verity {
	if rootfs.IsNumbered(k.Release) && !k.IsAtLeast("4.9") {
		return verity.Yes
	}
	if k.Lineage() == OtherLineage {
		return verity.Unknown
	}
	return verity.Of(k.Lineage() == Debian)
}

// HidesChanges reports whether the kernel's vendor keeps CRCs as they were when a structure grows.
func (k *Kernel) HidesChanges() bool {
	return slices.Contains([]Lineage{RedHat, SUSE, Android}, k.Lineage())
}
