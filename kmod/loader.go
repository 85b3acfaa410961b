package kmod

import (
	"errors"
	"slices"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/types"
	"tenon/kmod/internal/vmlinux"
)

// checkAlone makes the checks that involve no other module. It reports whether the
// file is enough of a module for its symbols to be worth a look.
func (t *target) checkAlone(v *Verdict, m *ko.Module, versions ko.Versioning) bool {
	t.checkCompression(v, m)
	if !t.checkFormat(v, m) {
		return false
	}
	if slices.Contains(t.policy().blacklist, m.Name) {
		v.refuse(stageBlacklist, EPERM, Problem{Kind: KindBlacklisted,
			Message: text.Printablef("%s is in module_blacklist=", m.Name),
			Advice:  "Take it off the kernel's command line."})
	}
	if t.exports.Versioned {
		t.checkLayout(v, m, versions)
	}
	t.checkVermagic(v, m, versions)
	if m.Marks.Livepatch && t.has(vmlinux.Livepatching) == yes {
		v.warn(Problem{Kind: KindLivepatch, Message: "taints the kernel (K): it is a live patch"})
	} else if m.Marks.Livepatch {
		v.refuseIf(t.has(vmlinux.Livepatching).not(), stageModinfo, ENOEXEC, Problem{Kind: KindLivepatch,
			Message: "it is a live patch, which takes CONFIG_LIVEPATCH", Advice: "Use a kernel that has that option."})
	}
	if m.WritableCode != "" {
		v.refuseIf(t.has(vmlinux.NoWritableCode), stageSections, ENOEXEC, Problem{Kind: KindWritableCode,
			Message: text.Printablef("section %s is both writable and executable", m.WritableCode),
			Advice:  `Give the section the flags "ax" or "aw" in the source.`})
	}
	for _, namespace := range m.Namespaces {
		if strings.HasPrefix(namespace, privateNamespace) {
			v.refuseIf(t.has(vmlinux.OwnNamespaces), stageSections, EPERM, Problem{Kind: KindPrivateNamespace,
				Message: text.Printablef("it imports %s, which admits modules by name only", namespace), Advice: "Remove that MODULE_IMPORT_NS."})
		}
	}
	t.checkBound(v, m)
	t.warnOfTaints(v, m)
	return true
}

func (t *target) checkCompression(v *Verdict, m *ko.Module) {
	const crc32Check = 1
	if m.XZCheck <= crc32Check {
		return
	}
	// modprobe unpacks the module itself unless the kernel does so for that format.
	rule := t.has(vmlinux.Unpacking)
	if c, _ := t.Config(); c != nil && !c.Has("CONFIG_MODULE_COMPRESS_XZ") {
		rule = no
	}
	v.refuseIf(rule, stageUnpack, EINVAL, Problem{Kind: KindXZCheck,
		Message: "it is packed with a checksum that the kernel's xz decoder lacks",
		Advice:  "Compress it with xz --check=crc32 --lzma2=dict=1MiB."})
}

func (t *target) checkFormat(v *Verdict, m *ko.Module) bool {
	wanted := t.traits.Machine
	if m.Header.Type != 0 && wanted != (vmlinux.Machine{}) && wanted != vmlinux.MachineOf(&m.Header) {
		kernel := object.Header{Format: wanted.Format, Machine: wanted.Number}
		v.refuse(stageFormat, ENOEXEC, Problem{Kind: KindWrongMachine, Advice: t.rebuild,
			Message: text.Printablef("it is for %s, and the kernel for %s", arch.Describe(&m.Header),
				arch.Describe(&kernel))})
		return false
	}
	if m.Damage != nil {
		v.refuse(stageFormat, ENOEXEC, Problem{Kind: KindBadELF,
			Message: text.Printablef("%v", errors.Unwrap(m.Damage)), Advice: "Build or copy the module again."})
		return false
	}
	if wanted == (vmlinux.Machine{}) {
		v.skip("machine")
	}
	switch size := t.traits.StructSize; {
	case size == 0 && t.has(vmlinux.StructSizeCheck) != no:
		v.skip("struct-module-size")
	case size != 0 && size != m.StructSize:
		v.refuseIf(t.has(vmlinux.StructSizeCheck), stageFormat, ENOEXEC,
			Problem{Kind: KindStructModuleSize, Advice: t.rebuild,
				Message: text.Printablef("its struct module has %d bytes, and the kernel's %d", m.StructSize, size)})
	}
	return true
}

// force is for what the kernel lets pass, with a taint, if it allows forced loading.
func (t *target) force(v *Verdict, s stage, kind Kind, lack string) {
	if rule := t.has(vmlinux.ForcedLoading); rule == yes {
		v.warn(Problem{Kind: kind, Message: "taints the kernel (F): " + lack})
	} else {
		v.refuseIf(rule.not(), s, ENOEXEC, Problem{Kind: kind, Message: lack, Advice: t.rebuild})
	}
}

func (t *target) checkLayout(v *Verdict, m *ko.Module, versions ko.Versioning) {
	if m.ExportsBare {
		t.force(v, stageSections, KindNoExportVersions, "its exports have no CRCs")
	}
	layout := t.exports.Index[ko.LayoutSymbol]
	switch wanted := versions.Layout; {
	case !versions.Present:
		t.force(v, stageLayout, KindNoVersions, "it has no symbol versions")
	case layout == nil:
		v.skip("module-layout")
	case !wanted.HasCRC:
		v.refuseIf(t.demandsEveryCRC(), stageLayout, ENOEXEC, missingCRC(ko.LayoutSymbol))
	case !wanted.Accepts(layout):
		p := t.crcMismatch(wanted, layout)
		p.Kind = KindModuleLayout
		v.refuse(stageLayout, ENOEXEC, p)
	}
}

func missingCRC(symbol string) Problem {
	return Problem{Kind: KindMissingCRC, Symbol: symbol, Message: "the module has no CRC for it",
		Advice: "Rebuild the module with the exporter's Module.symvers at hand (KBUILD_EXTRA_SYMBOLS)."}
}

func (t *target) crcMismatch(wanted Import, e *Export) Problem {
	return Problem{Kind: KindCRCMismatch, Symbol: wanted.Name, Advice: t.rebuild,
		Message: text.Printablef("wants %s, %s has %s", wanted.CRC, e.Owner, e.CRC)}
}

func (t *target) checkVermagic(v *Verdict, m *ko.Module, versions ko.Versioning) {
	if !m.Marks.Vermagic {
		t.force(v, stageModinfo, KindNoVermagic, "it has no vermagic")
		return
	}
	releaseCounts := !t.exports.Versioned || !versions.Present
	release, flags := ko.SplitVermagic(m.Vermagic)
	wanted := t.traits.Vermagic
	if wanted == "" {
		if !releaseCounts || t.Release == "" || t.Release == release {
			v.skip("vermagic")
			return
		}
		wanted = t.Release + " ..."
	}
	wantedRelease, wantedFlags := ko.SplitVermagic(wanted)
	if flags != wantedFlags || releaseCounts && release != wantedRelease {
		v.refuse(stageModinfo, ENOEXEC, Problem{Kind: KindVermagic, Advice: t.rebuild,
			Message: text.Printablef("its vermagic is '%s', and the kernel's '%s'", m.Vermagic, wanted)})
	}
}

// isProprietary reports whether the kernel keeps GPL-only exports from a module.
func isProprietary(m *ko.Module) bool {
	return !m.GPLCompatible() || m.Name == "driverloader" || m.Name == "lve"
}

func (t *target) warnOfTaints(v *Verdict, m *ko.Module) {
	if isProprietary(m) {
		v.warn(Problem{Kind: KindProprietary,
			Message: text.Printablef("taints the kernel (P): its licence is '%s'", m.License)})
	}
	if !m.Marks.InTree {
		v.warn(Problem{Kind: KindOutOfTree, Message: "taints the kernel (O): it was built out of tree"})
	}
	if m.Marks.Staging {
		v.warn(Problem{Kind: KindStaging, Message: "taints the kernel (C): it is a staging driver"})
	}
	if m.Marks.Test {
		v.warn(Problem{Kind: KindTest, Message: "taints the kernel (N): it is a test"})
	}
	if !m.Marks.Retpoline {
		if c, _ := t.Config(); c.Has("CONFIG_RETPOLINE") || c.Has("CONFIG_MITIGATION_RETPOLINE") {
			v.warn(Problem{Kind: KindNoRetpoline, Message: "it was compiled without retpolines, unlike the kernel"})
		}
	}
}

// checkBTF leaves the image alone where a mismatch would not stop the module.
func (t *target) checkBTF(v *Verdict, c *ko.Contents) {
	data := c.Bytes(c.BTF)
	if len(data) == 0 || t.has(vmlinux.LaxBTF) == yes || t.has(vmlinux.ModuleBTF) == no {
		return
	}
	base, err := t.RawTypes()
	if err != nil {
		v.skip("btf")
		return
	}
	var distilled []byte
	if c.BaseBTF != nil && t.has(vmlinux.DistilledBTF) == yes {
		distilled = c.Bytes(c.BaseBTF)
	}
	err = base.Accept(data, distilled)
	errno := EINVAL
	if errors.Is(err, types.ErrLoop) {
		errno = ELOOP
	} else if errors.Is(err, types.ErrName) {
		errno = ENOENT
	}
	if err != nil {
		// An image shows that a kernel is lax only in later releases, and never that it is not.
		rule := unknown
		if c, _ := t.Config(); c != nil {
			rule = yes
		}
		v.refuseIf(rule, stageBTF, errno, Problem{Kind: KindBTFMismatch,
			Message: "its BTF does not suit this build of the kernel: " + err.Error(),
			Advice:  "Rebuild the module, or drop its BTF with objcopy --remove-section=.BTF and sign it again."})
	}
}
