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
	if t.policy().disabled {
		v.refuse(stageAdmission, EPERM, Problem{Kind: KindDisabled, Message: "the kernel is told to load no modules",
			Advice: "Take nomodule off its command line."})
	}
	t.checkPacking(v, m)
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
	if m.Marks.Livepatch && t.Has(vmlinux.Livepatching) == yes {
		v.warn(Problem{Kind: KindLivepatch, Message: "taints the kernel (K): it is a live patch"})
	} else if m.Marks.Livepatch {
		v.refuseIf(t.Has(vmlinux.Livepatching).Not(), stageModinfo, ENOEXEC, Problem{Kind: KindLivepatch,
			Message: "it is a live patch, which takes CONFIG_LIVEPATCH", Advice: "Use a kernel that has that option."})
	}
	if m.WritableCode != "" {
		v.refuseIf(t.Has(vmlinux.NoWritableCode), stageSections, ENOEXEC, Problem{Kind: KindWritableCode,
			Message: text.Printablef("section %s is both writable and executable", m.WritableCode),
			Advice:  `Give the section the flags "ax" or "aw" in the source.`})
	}
	for _, namespace := range m.Namespaces {
		if strings.HasPrefix(namespace, privateNamespace) {
			v.refuseIf(t.Has(vmlinux.OwnNamespaces), stageTables, EPERM, Problem{Kind: KindPrivateNamespace,
				Message: text.Printablef("it imports %s, which admits modules by name only", namespace), Advice: "Remove that MODULE_IMPORT_NS."})
		}
	}
	t.checkBound(v, m)
	t.warnOfTaints(v, m)
	return true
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
	if errors.Is(m.Damage, ko.ErrUnguarded) {
		v.malformed(no, stageTables, "%v", errors.Unwrap(m.Damage))
		return false
	}
	if m.Damage != nil {
		v.refuse(stageFormat, ENOEXEC, Problem{Kind: KindBadELF,
			Message: text.Printablef("%v", errors.Unwrap(m.Damage)), Advice: copyAgain})
		return false
	}
	if wanted == (vmlinux.Machine{}) {
		v.skip("machine")
	}
	t.checkStructSize(v, m)
	return true
}

func (t *target) checkStructSize(v *Verdict, m *ko.Module) {
	size := t.traits.StructSize
	p := Problem{Kind: KindStructModuleSize, Advice: t.rebuild,
		Message: text.Printablef("its struct module has %d bytes, and the kernel's %d", m.StructSize, size)}
	switch {
	case size == m.StructSize:
	case size == 0 && t.Option("CONFIG_MODVERSIONS") == yes && m.Release() != t.Release && t.HidesChanges():
		p.Message = "its struct module may have another size than the kernel's, since the CRCs do not tell here"
		p.Advice = "Name the kernel's image or its package."
		v.doubt(stageFormat, p)
	case size == 0:
		v.skip("struct-module-size")
	case t.Has(vmlinux.StructSizeCheck) == no && m.StructSize > size:
		v.refuse(stageTypes, "", p) // the kernel takes it, but their members may differ
	case t.Has(vmlinux.StructSizeCheck) == no:
		p.Message += "; the kernel will write past its end"
		v.doubt(stageFormat, p)
	default:
		v.refuseIf(t.Has(vmlinux.StructSizeCheck), stageFormat, ENOEXEC, p)
	}
}

// force is for what the kernel lets pass, with a taint, if it allows forced loading.
func (t *target) force(v *Verdict, s stage, kind Kind, lack string) {
	if rule := t.Has(vmlinux.ForcedLoading); rule == yes {
		v.warn(Problem{Kind: kind, Message: "taints the kernel (F): " + lack})
	} else {
		v.refuseIf(rule.Not(), s, ENOEXEC, Problem{Kind: kind, Message: lack, Advice: t.rebuild})
	}
}

func (t *target) checkLayout(v *Verdict, m *ko.Module, versions ko.Versioning) {
	if m.ExportsBare {
		t.force(v, stageTables, KindNoExportVersions, "its exports have no CRCs")
	}
	layout := t.exports.Index[ko.LayoutSymbol]
	switch wanted := versions.Layout; {
	case !versions.Present:
		t.force(v, stageLayout, KindNoVersions, "it has no symbol versions")
	case layout == nil:
		v.skip("module-layout")
	case !wanted.HasCRC:
		t.refuseMissingCRC(v, versions, stageLayout, ENOEXEC, ko.LayoutSymbol)
	case !wanted.Accepts(layout):
		p := t.crcMismatch(wanted, layout)
		p.Kind = KindModuleLayout
		v.refuse(stageLayout, ENOEXEC, p)
	}
}

func (t *target) refuseMissingCRC(v *Verdict, versions ko.Versioning, s stage, errno Errno, symbol string) {
	rule := no // Debian's patch leaves extended records alone
	if !versions.Extended {
		rule = t.DemandsEveryCRC()
	}
	v.refuseIf(rule, s, errno, Problem{Kind: KindMissingCRC, Symbol: symbol, Message: "the module has no CRC for it",
		Advice: "Rebuild the module with the exporter's Module.symvers at hand (KBUILD_EXTRA_SYMBOLS)."})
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
	classic := versions.Present && (!versions.Extended || m.Classic.Versions.Present)
	releaseCounts := !t.exports.Versioned || !classic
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
func (t *target) checkBTF(v *Verdict, m *ko.Module, c *ko.Contents) {
	data := c.Bytes(c.BTF)
	if len(data) == 0 || t.Has(vmlinux.LaxBTF) == yes || t.Has(vmlinux.ModuleBTF) == no {
		return
	}
	base, err := t.RawTypes()
	if err != nil && t.Has(vmlinux.LaxBTF) == no && c.BaseBTF == nil && m.Release() != t.Release {
		v.doubt(stageBTF, Problem{Kind: KindBTFMismatch,
			Message: "it has the BTF of another build, which may not suit this one",
			Advice:  "Name the kernel's image or its package."})
		return
	}
	if err != nil {
		v.skip("btf")
		return
	}
	var distilled []byte
	if c.BaseBTF != nil && t.Has(vmlinux.DistilledBTF) == yes {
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
		if errors.Is(err, types.ErrLoop) || errors.Is(err, types.ErrTagOrder) {
			rule = rule.And(t.Has(vmlinux.ModifierChains))
		}
		v.refuseIf(rule, stageBTF, errno, Problem{Kind: KindBTFMismatch,
			Message: "its BTF does not suit this build of the kernel: " + err.Error(),
			Advice:  "Rebuild the module, or drop its BTF with objcopy --remove-section=.BTF and sign it again."})
	}
}

// checkBound foretells what the guard of a bound module will say.
func (t *target) checkBound(v *Verdict, m *ko.Module) {
	if m.Bound == (Build{}) {
		return
	}
	build, _ := t.Build()
	if build.Version == "" {
		if t.Release == "" || t.Release == m.Bound.Release {
			v.skip("bound-build")
			return
		}
		build.Release = t.Release
	}
	if build == m.Bound {
		return
	}
	bound := m.Bound.Release
	if build.Release == bound {
		bound = "another build of " + bound + " (" + m.Bound.Version + ")"
	}
	v.refuse(stageInit, ENOEXEC, Problem{Kind: KindBoundElsewhere,
		Message: text.Printablef("it is bound to the addresses of %s", bound),
		Advice:  "Bind it for " + t.Label() + " with tenon kmod relink."})
}
