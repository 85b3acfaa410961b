package vmlinux

import (
	"debug/elf"
	"fmt"

	"tenon/internal/object"
)

// Profile is what every module of a kernel has in common. A field is zero if unknown.
type Profile struct {
	Vermagic   string
	Machine    Machine
	StructSize uint64
}

// Machine is a processor, with the width and order of its words.
type Machine struct {
	object.Format
	Number elf.Machine
}

// MachineOf returns the machine that a file is for.
func MachineOf(h *object.Header) Machine { return Machine{h.Format, h.Machine} }

// Profile works out what it can for the machines whose vermagic has no more to it.
func (c Config) Profile(release string) (p Profile) {
	suffix := ""
	switch {
	case c.Has("CONFIG_X86_64"):
		p.Machine = Machine{object.Format{Is64: true}, elf.EM_X86_64}
	case c.Has("CONFIG_ARM64"):
		p.Machine = Machine{object.Format{Is64: true, BigEndian: c.Has("CONFIG_CPU_BIG_ENDIAN")}, elf.EM_AARCH64}
		suffix = "aarch64"
	default:
		return p
	}
	if release == "" || c.Has("CONFIG_RANDSTRUCT") || c.Has("CONFIG_GCC_PLUGIN_RANDSTRUCT") {
		return p
	}
	word := func(text string, present bool) string {
		if present {
			return text + " "
		}
		return ""
	}
	preempt := c.Has("CONFIG_PREEMPT_BUILD") || c.Has("CONFIG_PREEMPT")
	p.Vermagic = fmt.Sprint(release+" ", word("SMP", c.Has("CONFIG_SMP")),
		word("preempt", preempt), word("preempt_rt", !preempt && c.Has("CONFIG_PREEMPT_RT")),
		word("mod_unload", c.Has("CONFIG_MODULE_UNLOAD")), word("modversions", c.Has("CONFIG_MODVERSIONS")), suffix)
	return p
}

// RPMName is what RPM calls the machine.
func (m Machine) RPMName() string {
	switch m.Number {
	case elf.EM_AARCH64:
		return "aarch64"
	case elf.EM_PPC64:
		if m.BigEndian {
			return "ppc64"
		}
		return "ppc64le"
	case elf.EM_S390:
		return "s390x"
	case elf.EM_RISCV:
		return "riscv64"
	case elf.EM_386:
		return "i686"
	}
	return "x86_64"
}
