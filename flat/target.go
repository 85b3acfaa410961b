package flat

import (
	"fmt"
	"slices"
	"strings"

	"tenon/internal/arch"
)

// Context is the side of the system call boundary on which an image runs.
type Context string

// The contexts.
const (
	User Context = "user"
	// Kernel code uses no floating-point or vector register and no red zone.
	Kernel Context = "kernel"
)

// ParseContext accepts exactly "user" and "kernel".
func ParseContext(name string) (Context, error) {
	if c := Context(name); c == User || c == Kernel {
		return c, nil
	}
	return "", fmt.Errorf("unknown context %q, expected user or kernel", name)
}

type target struct {
	triple     string
	machine    string
	convention *convention
	pageSize   uint64
	// align, if set, is the least alignment of an image.
	align uint64
	// traits are what each object has to agree with.
	traits arch.Traits
	// withFloats, if set, is the convention for objects that have the trait floats.
	withFloats *convention
	floats     arch.Traits
	// elf is the triple for which clang writes ELF with this convention.
	elf string
	// retarget is set where clang has no such triple. The source is then compiled
	// for the real one as far as LLVM's IR, which this makes fit for the other.
	retarget func(*irModule)
	// flags apply in both contexts.
	flags, kernelFlags string
	// systemHeaders is set where clang can find the system's own C library.
	systemHeaders bool
	// needsNewClang is set where one before newClang fails on all but simple code.
	needsNewClang bool
}

const (
	x86Kernel = "-mno-red-zone -mcmodel=kernel -mno-sse -mno-sse2 -mno-mmx -mno-80387 -mno-stack-arg-probe -fcf-protection=branch"
	armKernel = "-mgeneral-regs-only -mno-stack-arg-probe -mbranch-protection=bti"
	// x18 belongs to the platform everywhere but in Linux programs.
	armFlags = "-ffixed-x18 -mno-outline-atomics"
	// Apple's x86-64 convention is that of Linux; only the macros differ.
	asApple = "-U__linux__ -U__linux -Ulinux -U__gnu_linux__ -U__unix__ -U__unix -Uunix -D__APPLE__ -D__MACH__"
)

var targets = slices.Concat(systems, boards)

var systems = []target{
	{triple: "x86_64-linux-gnu", machine: "x86-64", convention: &systemV, pageSize: 4 << 10,
		elf: "x86_64-linux-gnu", kernelFlags: x86Kernel, systemHeaders: true},
	{triple: "x86_64-linux-android", machine: "x86-64", convention: &androidX86, pageSize: 16 << 10,
		elf: "x86_64-linux-android", kernelFlags: x86Kernel},
	{triple: "x86_64-pc-windows-msvc", machine: "x86-64", convention: &win64, pageSize: 4 << 10,
		elf: "x86_64-pc-windows-gnu-elf", retarget: (*irModule).importThroughGOT, kernelFlags: x86Kernel, needsNewClang: true},
	{triple: "x86_64-apple-macos", machine: "x86-64", convention: &systemV, pageSize: 4 << 10,
		elf: "x86_64-linux-gnu", flags: asApple, kernelFlags: x86Kernel},
	{triple: "aarch64-linux-gnu", machine: "aarch64", convention: &aapcs64, pageSize: 64 << 10,
		elf: "aarch64-linux-gnu", flags: armFlags, kernelFlags: armKernel, systemHeaders: true},
	{triple: "aarch64-linux-android", machine: "aarch64", convention: &aapcs64, pageSize: 16 << 10,
		elf: "aarch64-linux-android", flags: armFlags, kernelFlags: armKernel},
	{triple: "aarch64-pc-windows-msvc", machine: "aarch64", convention: &aapcs64, pageSize: 4 << 10,
		elf: "aarch64-linux-gnu", retarget: (*irModule).keepWindowsVariadics, flags: armFlags, kernelFlags: armKernel},
	{triple: "aarch64-apple-macos", machine: "aarch64", convention: &appleARM64, pageSize: 16 << 10,
		elf: "aarch64-apple-macos11-elf", flags: armFlags, kernelFlags: armKernel, needsNewClang: true},
}

// Targets returns the triples that [Options] accepts.
func Targets() []string {
	triples := make([]string, len(targets))
	for i := range targets {
		triples[i] = targets[i].triple
	}
	return triples
}

func findTarget(triple string) (*target, error) {
	known := Targets()
	if i := slices.Index(known, triple); i >= 0 {
		return &targets[i], nil
	}
	return nil, fmt.Errorf("unknown target %q, expected one of\n  %s", triple, strings.Join(known, "\n  "))
}
