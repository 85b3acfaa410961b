package kmod

import (
	"slices"
	"strings"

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

// has may unpack the image, so ask it only when a verdict hangs on the answer.
func (t *target) has(f vmlinux.Feature) verity {
	c, _ := t.Config() // Check reports the error
	if f.Option != "" && c != nil && !c.Has(f.Option) {
		return no
	}
	allowed := f.Option == "" || c != nil
	dated := rootfs.IsNumbered(t.Release)
	if allowed && (f.Since == "" || dated && CompareReleases(t.Release, f.Since) >= 0) {
		return yes
	}
	if facts, err := t.Facts(); err == nil {
		return verityOf(slices.Contains(facts.Messages, f.Message))
	}
	if f.Since != "" && dated && CompareReleases(t.Release, f.Since) < 0 {
		return no
	}
	return unknown
}

// demandsEveryCRC tells whether an import without a version record is refused.
// Mainline has only warned since 4.9, and Debian has undone that. Both print the
// same words, so it is the builder's name that tells them apart.
func (t *target) demandsEveryCRC() verity {
	if rootfs.IsNumbered(t.Release) && CompareReleases(t.Release, "4.9") < 0 {
		return yes
	}
	build, _ := t.Build()
	if build.Version == "" {
		return unknown
	}
	return verityOf(strings.Contains(build.Version, " Debian ") || strings.Contains(build.Version, " Kali "))
}
