package kmod

import (
	"bytes"
	"slices"
	"strings"
)

// A feature is a rule that only some loaders have. The config and the release
// usually settle it. Where they cannot, as with a backport, the message that the
// loader prints does, by being in the image or not.
type feature struct {
	option  string // it takes this option, if any
	since   string // and mainline has had it since this release, if not always
	message string
}

var (
	forcedLoading   = feature{option: "CONFIG_MODULE_FORCE_LOAD", message: "%s: %s: kernel tainted.\n"}
	signatures      = feature{option: "CONFIG_MODULE_SIG", message: "%s: module verification failed: "}
	livepatching    = feature{option: "CONFIG_LIVEPATCH", message: "%s: tainting kernel with TAINT_LIVEPATCH"}
	laxNamespaces   = feature{option: "CONFIG_MODULE_ALLOW_MISSING_NAMESPACE_IMPORTS", message: "\x014%s: module uses symbol (%s) from namespace"}
	unpacking       = feature{option: "CONFIG_MODULE_DECOMPRESS", message: "not an xz compressed module"}
	moduleBTF       = feature{option: "CONFIG_DEBUG_INFO_BTF_MODULES", message: "failed to register module [%s] BTF in sysfs"}
	laxBTF          = feature{option: "CONFIG_MODULE_ALLOW_BTF_MISMATCH", message: "Kernel module BTF mismatch detected"}
	noWritableCode  = feature{option: "CONFIG_STRICT_MODULE_RWX", since: "5.8", message: "has invalid WRITE|EXEC flags"}
	laxAttributes   = feature{option: "CONFIG_PKCS7_WAIVE_AUTHATTRS_REJECTION_FOR_MLDSA", message: "mldsa44\x00"}
	zeroTargets     = feature{since: "4.14", message: "existing value is nonzero for type"}
	inheritedTaint  = feature{since: "5.9", message: "from proprietary module %s, inheriting taint"}
	structSizeCheck = feature{since: "6.4", message: "section size must match the kernel's built struct module size"}
	distilledBTF    = feature{since: "6.11", message: ".BTF.base\x00"}
	extendedRecords = feature{since: "6.14", message: "__version_ext_crcs"}
	ownNamespaces   = feature{since: "6.16", message: "module tries to import module namespace"}
	postQuantum     = feature{since: "7.0", message: "mldsa44\x00"}
)

func allFeatures() []feature {
	return []feature{
		forcedLoading, signatures, livepatching, laxNamespaces, unpacking, moduleBTF, laxBTF, laxAttributes,
		noWritableCode, zeroTargets, inheritedTaint, structSizeCheck, distilledBTF, extendedRecords, ownNamespaces, postQuantum,
	}
}

func featureMessages(rodata []byte) (found []string) {
	for _, f := range allFeatures() {
		if bytes.Contains(rodata, []byte(f.message)) {
			found = append(found, f.message)
		}
	}
	return found
}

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
func (k *Kernel) has(f feature) verity {
	c, _ := k.options() // Check reports the error
	if f.option != "" && c != nil && !c.has(f.option) {
		return no
	}
	allowed := f.option == "" || c != nil
	dated := leadingDigits(k.Release) != ""
	if allowed && (f.since == "" || dated && CompareReleases(k.Release, f.since) >= 0) {
		return yes
	}
	if facts, err := k.facts(); err == nil {
		return verityOf(slices.Contains(facts.Messages, f.message))
	}
	if f.since != "" && dated && CompareReleases(k.Release, f.since) < 0 {
		return no
	}
	return unknown
}

// demandsEveryCRC tells whether an import without a version record is refused.
// Mainline has only warned since 4.9, and Debian has undone that. Both print the
// same words, so it is the builder's name that tells them apart.
func (k *Kernel) demandsEveryCRC() verity {
	if leadingDigits(k.Release) != "" && CompareReleases(k.Release, "4.9") < 0 {
		return yes
	}
	build, _ := k.Build()
	if build.Version == "" {
		return unknown
	}
	return verityOf(strings.Contains(build.Version, " Debian ") || strings.Contains(build.Version, " Kali "))
}
