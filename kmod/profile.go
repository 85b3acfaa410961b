package kmod

import (
	"debug/elf"
	"fmt"

	"tenon/internal/object"
)

// profile is what every module of a kernel has in common. A field is zero if unknown.
type profile struct {
	Vermagic   string
	Machine    machine
	StructSize uint64
}

type machine struct {
	object.Format
	Number elf.Machine
}

func machineOf(h *object.Header) machine { return machine{h.Format, h.Machine} }

// readProfile prefers one of the kernel's own modules, which costs far less than
// the image.
func (k *Kernel) readProfile() (profile, error) {
	var sample *Module
	if len(k.packaged) > 0 {
		sample = k.packaged[0]
	} else if k.tree != nil {
		sample = k.tree.sample(k.Release)
	}
	if sample != nil {
		return profile{sample.Vermagic, machineOf(&sample.header), sample.structSize}, nil
	}
	if facts, err := k.facts(); err == nil {
		return facts.Profile, nil
	}
	c, err := k.options()
	return c.profile(k.Release), err
}

// profile works out what it can for the machines whose vermagic has no more to it.
func (c config) profile(release string) (p profile) {
	suffix := ""
	switch {
	case c.has("CONFIG_X86_64"):
		p.Machine = machine{object.Format{Is64: true}, elf.EM_X86_64}
	case c.has("CONFIG_ARM64"):
		p.Machine, suffix = machine{object.Format{Is64: true, BigEndian: c.has("CONFIG_CPU_BIG_ENDIAN")}, elf.EM_AARCH64}, "aarch64"
	default:
		return p
	}
	if release == "" || c.has("CONFIG_RANDSTRUCT") || c.has("CONFIG_GCC_PLUGIN_RANDSTRUCT") {
		return p
	}
	word := func(text string, present bool) string {
		if present {
			return text + " "
		}
		return ""
	}
	preempt := c.has("CONFIG_PREEMPT_BUILD") || c.has("CONFIG_PREEMPT")
	p.Vermagic = fmt.Sprint(release+" ", word("SMP", c.has("CONFIG_SMP")),
		word("preempt", preempt), word("preempt_rt", !preempt && c.has("CONFIG_PREEMPT_RT")),
		word("mod_unload", c.has("CONFIG_MODULE_UNLOAD")), word("modversions", c.has("CONFIG_MODVERSIONS")), suffix)
	return p
}
