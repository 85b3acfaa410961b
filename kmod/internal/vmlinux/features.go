package vmlinux

import "bytes"

// A Feature is a rule that only some loaders have. The config and the release
// usually settle it. Where they cannot, as with a backport, the message that the
// loader prints does, by being in the image or not.
type Feature struct {
	Option  string // it takes this option, if any
	Since   string // and mainline has had it since this release, if not always
	Message string
}

// The features.
var (
	ForcedLoading = Feature{"CONFIG_MODULE_FORCE_LOAD", "", "%s: %s: kernel tainted.\n"}
	Signatures    = Feature{"CONFIG_MODULE_SIG", "", "%s: module verification failed: "}
	Livepatching  = Feature{"CONFIG_LIVEPATCH", "", "%s: tainting kernel with TAINT_LIVEPATCH"}
	LaxNamespaces = Feature{"CONFIG_MODULE_ALLOW_MISSING_NAMESPACE_IMPORTS", "",
		"\x014%s: module uses symbol (%s) from namespace"}
	Unpacking       = Feature{"CONFIG_MODULE_DECOMPRESS", "", "not an xz compressed module"}
	ModuleBTF       = Feature{"CONFIG_DEBUG_INFO_BTF_MODULES", "", "failed to register module [%s] BTF in sysfs"}
	LaxBTF          = Feature{"CONFIG_MODULE_ALLOW_BTF_MISMATCH", "", "Kernel module BTF mismatch detected"}
	NoWritableCode  = Feature{"CONFIG_STRICT_MODULE_RWX", "5.8", "has invalid WRITE|EXEC flags"}
	LaxAttributes   = Feature{"CONFIG_PKCS7_WAIVE_AUTHATTRS_REJECTION_FOR_MLDSA", "", "mldsa44\x00"}
	ZeroTargets     = Feature{"", "4.14", "existing value is nonzero for type"}
	InheritedTaint  = Feature{"", "5.9", "from proprietary module %s, inheriting taint"}
	StructSizeCheck = Feature{"", "6.4", "section size must match the kernel's built struct module size"}
	DistilledBTF    = Feature{"", "6.11", ".BTF.base\x00"}
	ExtendedRecords = Feature{"", "6.14", "__version_ext_crcs"}
	OwnNamespaces   = Feature{"", "6.16", "module tries to import module namespace"}
	PostQuantum     = Feature{"", "7.0", "mldsa44\x00"}
)

func allFeatures() []Feature {
	return []Feature{
		ModulePLTs, DynamicFtrace, InitTrampoline,
		ForcedLoading, Signatures, Livepatching, LaxNamespaces, Unpacking, ModuleBTF, LaxBTF, LaxAttributes,
		NoWritableCode, ZeroTargets, InheritedTaint, StructSizeCheck, DistilledBTF,
		ExtendedRecords, OwnNamespaces, PostQuantum,
	}
}

func featureMessages(rodata []byte) (found []string) {
	for _, f := range allFeatures() {
		if bytes.Contains(rodata, []byte(f.Message)) {
			found = append(found, f.Message)
		}
	}
	return found
}
