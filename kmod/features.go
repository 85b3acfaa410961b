package kmod

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"tenon/kmod/internal/rootfs"
	"tenon/kmod/internal/vmlinux"
)

// A verity is an answer that may be unknown.
type verity int8

const (
	unknown verity = iota
	yes
	no
)

func verityOf(b bool) verity {
	if b {
		return yes
	}
	return no
}

func (v verity) not() verity {
	if v == unknown {
		return unknown
	}
	return verityOf(v == no)
}

func (v verity) and(w verity) verity {
	if v == no || w == no {
		return no
	}
	return min(v, w)
}

// has may unpack the image, so ask it only when a verdict hangs on the answer. An old release
// proves nothing, since distributions backport.
func (t *target) has(f vmlinux.Feature) verity {
	allowed := t.option(f.Option)
	if allowed == no {
		return no
	}
	if allowed == yes && (f.Since == "" || t.isAtLeast(f.Since)) {
		return yes
	}
	if facts, err := t.Facts(); err == nil {
		return verityOf(slices.Contains(facts.Messages, f.Message))
	}
	return unknown
}

// option tells whether the config has an option, or a module for it. It always has "".
func (t *target) option(name string) verity {
	c, _ := t.Config() // Check reports the error
	if name != "" && c == nil {
		return unknown
	}
	return verityOf(name == "" || c.Has(name))
}

func (t *target) isAtLeast(release string) bool {
	return rootfs.IsNumbered(t.Release) && CompareReleases(t.Release, release) >= 0
}

// A lineage is a family of kernels whose patches change the loader, and leave no other trace.
type lineage int8

const (
	otherLineage lineage = iota
	debian
	ubuntu
	redHat // and Fedora
	suse
	android
)

var redHatRelease = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\.(el|fc)\d`) })

func (t *target) readLineage() lineage {
	build, _ := t.Build()
	switch {
	case strings.Contains(build.Version, "Ubuntu"), t.option("CONFIG_VERSION_SIGNATURE") == yes:
		return ubuntu
	case redHatRelease().MatchString(t.Release), t.option("CONFIG_RH_KABI_SIZE_ALIGN_CHECKS") == yes:
		return redHat
	case t.option("CONFIG_SUSE_KERNEL") == yes:
		return suse
	case strings.Contains(t.Release, "-android"), t.option("CONFIG_ANDROID_KABI_RESERVE") == yes:
		return android
	case strings.Contains(build.Version, " Debian "), strings.Contains(build.Version, " Kali "):
		return debian
	case t.has(vmlinux.DebianHashes) == yes, t.has(vmlinux.DebianWiki) == yes: // built from Debian's source
		return debian
	}
	return otherLineage
}

// demandsEveryCRC tells whether an import without a record in __versions is refused. Mainline has only
// warned since 4.9, and Debian has undone that. Both print the same words.
func (t *target) demandsEveryCRC() verity {
	if rootfs.IsNumbered(t.Release) && !t.isAtLeast("4.9") {
		return yes
	}
	if t.lineage() == otherLineage {
		return unknown
	}
	return verityOf(t.lineage() == debian)
}

// hidesChanges reports whether the kernel's vendor keeps CRCs as they were when a structure grows.
func (t *target) hidesChanges() bool {
	return slices.Contains([]lineage{redHat, suse, android}, t.lineage())
}
