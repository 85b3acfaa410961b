package vmlinux

import "bytes"

// A Feature is a rule that only some loaders have. The config, or a release that is new
// enough, usually settles it. Otherwise, since distributions backport, the message that the
// loader prints does, by being in the image or not.
type Feature struct {
	Option  string // it takes this option, if any
	Since   string // and mainline has had it since this release, if not always
	Message string
}

// messages are those of all features.
var messages []string

func feature(option, since, message string) Feature {
	messages = append(messages, message)
	return Feature{option, since, message}
}

// The features.
var (
	ForcedLoading = feature("CONFIG_MODULE_FORCE_LOAD", "", "%s: %s: kernel tainted.\n")
	Signatures    = feature("CONFIG_MODULE_SIG", "", "module with unavailable key")
	Protecting    = feature("CONFIG_MODULE_SIG_PROTECT", "", "%s: exports protected symbol")
	Livepatching  = feature("CONFIG_LIVEPATCH", "", "%s: tainting kernel with TAINT_LIVEPATCH")
	LaxNamespaces = feature("CONFIG_MODULE_ALLOW_MISSING_NAMESPACE_IMPORTS", "",
		"\x014%s: module uses symbol (%s) from namespace")
	Unpacking       = feature("CONFIG_MODULE_DECOMPRESS", "", " compressed module\n")
	ModuleBTF       = feature("CONFIG_DEBUG_INFO_BTF_MODULES", "", "failed to register module [%s] BTF in sysfs")
	LaxBTF          = feature("CONFIG_MODULE_ALLOW_BTF_MISMATCH", "", "Kernel module BTF mismatch detected")
	Constructors    = feature("CONFIG_CONSTRUCTORS", "", "has both .ctors and .init_array")
	NoWritableCode  = feature("CONFIG_STRICT_MODULE_RWX", "5.8", "has invalid WRITE|EXEC flags")
	LaxAttributes   = feature("CONFIG_PKCS7_WAIVE_AUTHATTRS_REJECTION_FOR_MLDSA", "", "mldsa44\x00")
	ZeroTargets     = feature("", "4.14", "existing value is nonzero for")
	InheritedTaint  = feature("", "5.9", "from proprietary module %s, inheriting taint")
	ModifierChains  = feature("", "5.19", "Type tags don't precede modifiers")
	StructSizeCheck = feature("", "6.4", "section size must match the kernel's built struct module size")
	UniqueSections  = feature("", "6.4", "Only one .modinfo section must exist")
	DistilledBTF    = feature("", "6.11", ".BTF.base\x00")
	AllSectionNames = feature("", "6.13", "Exactly one .gnu.linkonce.this_module section must exist")
	SymbolNames     = feature("", "6.13", "symbol string table missing leading NUL")
	ExtendedRecords = feature("", "6.14", "__version_ext_crcs")
	OwnNamespaces   = feature("", "6.16", "module tries to import module namespace")
	PostQuantum     = feature("", "7.0", "mldsa44\x00")
	ExportFlags     = feature("", "7.1", "no flags for exported symbols")

	// These are arm64's.
	ModulePLTs     = feature("", "6.5", "module PLT section(s) missing")
	DynamicFtrace  = feature("CONFIG_DYNAMIC_FTRACE", "", "ftrace: allocating %ld entries")
	InitTrampoline = feature("", "6.18", ".init.text.ftrace_trampoline\x00")

	// No config or release tells of these.
	StackGuardGOT = feature("", Unnumbered, "Unsupported GOTPCREL relocation")
	DebianHashes  = feature("", Unnumbered, "Module hash %*phN is blacklisted")
	DebianWiki    = feature("", Unnumbered, "https://wiki.debian.org/")
)

// Unnumbered is the Since of a feature that only the image can show.
const Unnumbered = "999"

func featureMessages(rodata []byte) (found []string) {
	for _, message := range messages {
		if bytes.Contains(rodata, []byte(message)) {
			found = append(found, message)
		}
	}
	return found
}
