package kmod

import (
	"slices"
	"strconv"
	"strings"

	"tenon/internal/text"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/unpack"
	"tenon/kmod/internal/verity"
	"tenon/kmod/internal/vmlinux"
)

// modprobe is what the kmod tools of the kernel's system do with a packed module.
type modprobe struct {
	// delegates tells whether they leave it to a kernel that can unpack it, as from kmod 31 on.
	delegates verity.Verity
	lacks     []Compression
}

func (t *target) readModprobe() (m modprobe) {
	program := t.System.Read("/usr/bin/kmod") + t.System.Read("/bin/kmod")
	if version := numberAfter(program, "kmod version "); version > 0 {
		m.delegates = verity.Of(version >= 31)
	} else if debian := max(numberAfter(t.Release, "+deb"), numberAfter(t.Release, "+bpo")); debian > 0 {
		m.delegates = verity.Of(debian >= 13)
	}
	for compression, lack := range map[Compression]string{Gzip: " -ZLIB ", XZ: " -XZ ", Zstd: "-ZSTD "} {
		if strings.Contains(program, lack) {
			m.lacks = append(m.lacks, compression)
		}
	}
	return m
}

func numberAfter(s, prefix string) int {
	_, rest, _ := strings.Cut(s, prefix)
	digits := len(rest) - len(strings.TrimLeft(rest, "0123456789"))
	n, _ := strconv.Atoi(rest[:digits])
	return n
}

// kernelUnpacks tells whether the kernel is given a module of that kind as it is on the disk.
func (t *target) kernelUnpacks(kind Compression) verity.Verity {
	options := map[Compression]string{Gzip: "GZIP", XZ: "XZ", Zstd: "ZSTD"}
	able := t.Option("CONFIG_MODULE_COMPRESS_" + options[kind])
	if able == no {
		return no
	}
	return able.And(t.Has(vmlinux.Unpacking)).And(t.modprobe().delegates)
}

const repack = "Sign the module first, and then compress it as kbuild does: xz --check=crc32, gzip -n, or zstd."

// checkPacking judges by the decoder that will be used: the kernel's takes fewer options than
// modprobe's, and stops at the end of the first stream.
func (t *target) checkPacking(v *Verdict, m *ko.Module) {
	refuse := func(rule verity.Verity, errno Errno, kind Kind, message string) {
		p := Problem{Kind: kind, Message: message, Advice: repack}
		if rule == unknown {
			p.Message += ", which matters or not as modprobe or the kernel unpacks it"
			p.Advice += " Or check it under the root of a system that has the kernel installed."
			v.doubt(stageUnpack, p)
		} else {
			v.refuseIf(rule, stageUnpack, errno, p)
		}
	}
	if m.Compression == Uncompressed {
		t.checkSuffix(v, m)
		return
	}
	byKernel := func() verity.Verity { return t.kernelUnpacks(m.Compression) }
	packing := &m.Packing
	if packing.Check > unpack.CheckCRC32 {
		refuse(byKernel(), EINVAL, KindXZCheck, "it is packed with a checksum that the kernel's xz decoder lacks")
	}
	if len(packing.Filters) > 0 {
		refuse(byKernel().And(t.hasFilters(packing).Not()), EINVAL, KindCompression,
			"it is packed with a filter that the kernel's xz decoder lacks")
	}
	if packing.Joined {
		refuse(byKernel(), ENOEXEC, KindCompression, "it is packed as several streams, and the kernel reads only one")
	}
	if packing.ExtraFields {
		refuse(byKernel(), EINVAL, KindCompression, "its gzip header has fields that the kernel does not skip")
	}
	if packing.SignedAfter && m.Compression != Gzip { // zlib ignores what follows, as the kernel does
		refuse(byKernel().Not(), EINVAL, KindCompression,
			"it was signed after it was packed, which modprobe cannot read")
	}
	if slices.Contains(t.modprobe().lacks, m.Compression) && byKernel() != yes {
		errno := ENOEXEC // older ones hand it over as if it were plain
		if t.modprobe().delegates == yes {
			errno = ENOSYS
		}
		v.refuseIf(byKernel().Not(), stageUnpack, errno, Problem{Kind: KindCompression,
			Message: text.Printablef("this system's modprobe cannot unpack .%s files", m.Compression),
			Advice:  "Unpack the module, or compress it as the kernel's own modules are."})
	}
}

// checkSuffix looks at a plain module that is named like a packed one. Kmod goes by the content, but
// other loaders hand it to the kernel's decoder.
func (t *target) checkSuffix(v *Verdict, m *ko.Module) {
	for _, kind := range []Compression{Gzip, XZ, Zstd} {
		if !strings.HasSuffix(m.Path, ".ko."+string(kind)) {
			continue
		}
		p := Problem{Kind: KindCompression, Advice: "Compress it, or take the suffix off its name.",
			Message: text.Printablef("it is named .%s but is not packed, so a loader that goes by the name fails",
				kind)}
		if t.kernelUnpacks(kind) == no {
			v.warn(p)
		} else {
			v.doubt(stageUnpack, p)
		}
	}
}

// hasFilters tells whether the kernel's xz decoder has those that a module is packed with.
func (t *target) hasFilters(packing *ko.Packing) verity.Verity {
	name, known := map[uint64]string{
		unpack.FilterX86: "X86", unpack.FilterPowerPC: "POWERPC", unpack.FilterIA64: "IA64", unpack.FilterARM: "ARM",
		unpack.FilterThumb: "ARMTHUMB", unpack.FilterSPARC: "SPARC", unpack.FilterARM64: "ARM64",
	}[packing.Filters[0]]
	if !known || len(packing.Filters) > 1 || packing.HasOptions {
		return no
	}
	return t.Option("CONFIG_XZ_DEC_" + name)
}
