package kmod

import (
	"errors"
	"slices"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/object"
	"tenon/internal/text"
)

// checkAlone makes the checks that involve no other module. It reports whether the
// file is enough of a module for its symbols to be worth a look.
func (t *target) checkAlone(v *Verdict, m *Module, versions versioning) bool {
	t.checkCompression(v, m)
	if !t.checkFormat(v, m) {
		return false
	}
	if slices.Contains(t.policy().blacklist, m.Name) {
		v.refuse(stageBlacklist, EPERM, Problem{Kind: "blacklisted", Message: text.Printablef("%s is in module_blacklist=", m.Name),
			Advice: "Take it off the kernel's command line."})
	}
	if t.exports.versioned {
		t.checkLayout(v, m, versions)
	}
	t.checkVermagic(v, m, versions)
	if m.marks.livepatch && t.has(livepatching) == yes {
		v.warn(Problem{Kind: "livepatch", Message: "taints the kernel (K): it is a live patch"})
	} else if m.marks.livepatch {
		v.refuseIf(t.has(livepatching).not(), stageModinfo, ENOEXEC, Problem{Kind: "livepatch",
			Message: "it is a live patch, which takes CONFIG_LIVEPATCH", Advice: "Use a kernel that has that option."})
	}
	if m.writableCode != "" {
		v.refuseIf(t.has(noWritableCode), stageSections, ENOEXEC, Problem{Kind: "writable-code",
			Message: text.Printablef("section %s is both writable and executable", m.writableCode),
			Advice:  `Give the section the flags "ax" or "aw" in the source.`})
	}
	for _, namespace := range m.Namespaces {
		if strings.HasPrefix(namespace, privateNamespace) {
			v.refuseIf(t.has(ownNamespaces), stageSections, EPERM, Problem{Kind: "private-namespace",
				Message: text.Printablef("it imports %s, which admits modules by name only", namespace), Advice: "Remove that MODULE_IMPORT_NS."})
		}
	}
	t.checkBound(v, m)
	t.warnOfTaints(v, m)
	return true
}

func (t *target) checkCompression(v *Verdict, m *Module) {
	const crc32Check = 1
	if m.xzCheck <= crc32Check {
		return
	}
	// modprobe unpacks the module itself unless the kernel does so for that format.
	rule := t.has(unpacking)
	if c, _ := t.options(); c != nil && !c.has("CONFIG_MODULE_COMPRESS_XZ") {
		rule = no
	}
	v.refuseIf(rule, stageUnpack, EINVAL, Problem{Kind: "xz-check",
		Message: "it is packed with a checksum that the kernel's xz decoder lacks",
		Advice:  "Compress it with xz --check=crc32 --lzma2=dict=1MiB."})
}

func (t *target) checkFormat(v *Verdict, m *Module) bool {
	wanted := t.traits.Machine
	if m.header.Type != 0 && wanted != (machine{}) && wanted != machineOf(&m.header) {
		kernel := object.Header{Format: wanted.Format, Machine: wanted.Number}
		v.refuse(stageFormat, ENOEXEC, Problem{Kind: "wrong-machine", Advice: t.rebuild,
			Message: text.Printablef("it is for %s, and the kernel for %s", m.Machine(), arch.Describe(&kernel))})
		return false
	}
	if m.damage != nil {
		v.refuse(stageFormat, ENOEXEC, Problem{Kind: "bad-elf", Message: text.Printablef("%v", errors.Unwrap(m.damage)), Advice: "Build or copy the module again."})
		return false
	}
	if wanted == (machine{}) {
		v.skip("machine")
	}
	switch size := t.traits.StructSize; {
	case size == 0 && t.has(structSizeCheck) != no:
		v.skip("struct-module-size")
	case size != 0 && size != m.structSize:
		v.refuseIf(t.has(structSizeCheck), stageFormat, ENOEXEC, Problem{Kind: "struct-module-size", Advice: t.rebuild,
			Message: text.Printablef("its struct module has %d bytes, and the kernel's %d", m.structSize, size)})
	}
	return true
}

// force is for what the kernel lets pass, with a taint, if it allows forced loading.
func (t *target) force(v *Verdict, s stage, kind, lack string) {
	if rule := t.has(forcedLoading); rule == yes {
		v.warn(Problem{Kind: kind, Message: "taints the kernel (F): " + lack})
	} else {
		v.refuseIf(rule.not(), s, ENOEXEC, Problem{Kind: kind, Message: lack, Advice: t.rebuild})
	}
}

func (t *target) checkLayout(v *Verdict, m *Module, versions versioning) {
	if m.exportsBare {
		t.force(v, stageSections, "no-export-versions", "its exports have no CRCs")
	}
	layout := t.exports.index[layoutSymbol]
	switch wanted := versions.layout; {
	case !versions.present:
		t.force(v, stageLayout, "no-versions", "it has no symbol versions")
	case layout == nil:
		v.skip("module-layout")
	case !wanted.HasCRC:
		v.refuseIf(t.demandsEveryCRC(), stageLayout, ENOEXEC, missingCRC(layoutSymbol))
	case !wanted.accepts(layout):
		p := t.crcMismatch(wanted, layout)
		p.Kind = "module-layout"
		v.refuse(stageLayout, ENOEXEC, p)
	}
}

func (i Import) accepts(e *Export) bool { return i.CRC == e.CRC && !i.tooWide }

func missingCRC(symbol string) Problem {
	return Problem{Kind: "missing-crc", Symbol: symbol, Message: "the module has no CRC for it",
		Advice: "Rebuild the module with the exporter's Module.symvers at hand (KBUILD_EXTRA_SYMBOLS)."}
}

func (t *target) crcMismatch(wanted Import, e *Export) Problem {
	return Problem{Kind: "crc-mismatch", Symbol: wanted.Name, Advice: t.rebuild,
		Message: text.Printablef("wants %s, %s has %s", wanted.CRC, e.Owner, e.CRC)}
}

func (t *target) checkVermagic(v *Verdict, m *Module, versions versioning) {
	if !m.marks.vermagic {
		t.force(v, stageModinfo, "no-vermagic", "it has no vermagic")
		return
	}
	releaseCounts := !t.exports.versioned || !versions.present
	release, flags := splitVermagic(m.Vermagic)
	wanted := t.traits.Vermagic
	if wanted == "" {
		if !releaseCounts || t.Release == "" || t.Release == release {
			v.skip("vermagic")
			return
		}
		wanted = t.Release + " ..."
	}
	if wantedRelease, wantedFlags := splitVermagic(wanted); flags != wantedFlags || releaseCounts && release != wantedRelease {
		v.refuse(stageModinfo, ENOEXEC, Problem{Kind: "vermagic", Advice: t.rebuild,
			Message: text.Printablef("its vermagic is '%s', and the kernel's '%s'", m.Vermagic, wanted)})
	}
}

// isProprietary reports whether the kernel keeps GPL-only exports from a module.
func (m *Module) isProprietary() bool {
	return !m.GPLCompatible() || m.Name == "driverloader" || m.Name == "lve"
}

func (t *target) warnOfTaints(v *Verdict, m *Module) {
	if m.isProprietary() {
		v.warn(Problem{Kind: "proprietary", Message: text.Printablef("taints the kernel (P): its licence is '%s'", m.License)})
	}
	if !m.marks.inTree {
		v.warn(Problem{Kind: "out-of-tree", Message: "taints the kernel (O): it was built out of tree"})
	}
	if m.marks.staging {
		v.warn(Problem{Kind: "staging", Message: "taints the kernel (C): it is a staging driver"})
	}
	if m.marks.test {
		v.warn(Problem{Kind: "test", Message: "taints the kernel (N): it is a test"})
	}
	if !m.marks.retpoline {
		if c, _ := t.options(); c.has("CONFIG_RETPOLINE") || c.has("CONFIG_MITIGATION_RETPOLINE") {
			v.warn(Problem{Kind: "no-retpoline", Message: "it was compiled without retpolines, unlike the kernel"})
		}
	}
}

// checkBTF leaves the image alone where a mismatch would not stop the module.
func (t *target) checkBTF(v *Verdict, c *contents) {
	data := c.Bytes(c.btf)
	if len(data) == 0 || t.has(laxBTF) == yes || t.has(moduleBTF) == no {
		return
	}
	base, err := t.baseTypes()
	if err != nil || c.baseBTF != nil && t.has(distilledBTF) != no { // the kernel would adapt that kind
		v.skip("btf")
		return
	}
	errno := EINVAL
	types, err := parseBTF(data, base)
	if err == nil {
		errno, err = types.validate()
	}
	if err != nil {
		// An image shows that a kernel is lax only in later releases, and never that it is not.
		rule := unknown
		if c, _ := t.options(); c != nil {
			rule = yes
		}
		v.refuseIf(rule, stageBTF, errno, Problem{Kind: "btf-mismatch", Message: "its BTF does not suit this build of the kernel: " + err.Error(),
			Advice: "Rebuild the module, or drop its BTF with objcopy --remove-section=.BTF and sign it again."})
	}
}
