package kmod

// Kind is a fixed word for what a problem is. The manual says what each means, and package
// relink has more.
type Kind string

// The kinds of problem, in the loader's order.
const (
	KindUnreadable            Kind = "unreadable"
	KindDisabled              Kind = "disabled"
	KindXZCheck               Kind = "xz-check"
	KindCompression           Kind = "compression"
	KindBadSignature          Kind = "bad-signature"
	KindUnsigned              Kind = "unsigned"
	KindUnknownKey            Kind = "unknown-key"
	KindWrongMachine          Kind = "wrong-machine"
	KindBadELF                Kind = "bad-elf"
	KindStructModuleSize      Kind = "struct-module-size"
	KindBlacklisted           Kind = "blacklisted"
	KindModuleLayout          Kind = "module-layout"
	KindVermagic              Kind = "vermagic"
	KindNoVersions            Kind = "no-versions"
	KindNoVermagic            Kind = "no-vermagic"
	KindNoExportVersions      Kind = "no-export-versions"
	KindLivepatch             Kind = "livepatch"
	KindWritableCode          Kind = "writable-code"
	KindTooLarge              Kind = "too-large"
	KindPrivateNamespace      Kind = "private-namespace"
	KindMissingSymbol         Kind = "missing-symbol"
	KindDependency            Kind = "dependency"
	KindGPLOnly               Kind = "gpl-only"
	KindProprietaryDependency Kind = "proprietary-dependency"
	KindCRCMismatch           Kind = "crc-mismatch"
	KindMissingCRC            Kind = "missing-crc"
	KindNamespace             Kind = "namespace"
	KindProtectedSymbol       Kind = "protected-symbol"
	KindBadSymbol             Kind = "bad-symbol"
	KindBadRelocation         Kind = "bad-relocation"
	KindStructModuleLayout    Kind = "struct-module-layout"
	KindLivepatchSymbol       Kind = "livepatch-symbol"
	KindDuplicateExport       Kind = "duplicate-export"
	KindBTFMismatch           Kind = "btf-mismatch"
	KindBuiltIn               Kind = "built-in"
	KindDuplicateName         Kind = "duplicate-name"
	KindBoundElsewhere        Kind = "bound-elsewhere"
	KindLayoutChanged         Kind = "layout-changed"
	KindUnsupportedSymbol     Kind = "unsupported-symbol"
)

// The kinds that are only ever doubts.
const (
	KindUncheckedSymbol Kind = "unchecked-symbol"
	KindUnchecked       Kind = "unchecked"
)

// The kinds that are only ever warnings.
const (
	KindProprietary    Kind = "proprietary"
	KindOutOfTree      Kind = "out-of-tree"
	KindStaging        Kind = "staging"
	KindTest           Kind = "test"
	KindNoRetpoline    Kind = "no-retpoline"
	KindNoReturnThunks Kind = "no-return-thunks"
	KindNoEndbr        Kind = "no-endbr"
	KindWeakNull       Kind = "weak-null"
)
