package flat

// A board has no pages, no operating system and little memory. Its images are packed, and
// their start code is the smallest that does the job.

import (
	"tenon/internal/arch"
	"tenon/internal/cabi"
	"tenon/internal/link"
	"tenon/internal/object"
)

// packed is a board's page size, which is only the alignment of code.
const packed = 16

var (
	thumbV6     = boardConvention(cabi.AAPCS32, "thumbv6m", 4, 0, 8)
	thumbV7     = boardConvention(cabi.AAPCS32, "thumbv7m", 4, 0, 8)
	thumbVFP    = boardConvention(cabi.AAPCS32VFP, "thumbv7em", 4, 8, 8)
	ilp32       = boardConvention(cabi.ILP32, "ilp32", 4, 0, 16)
	ilp32f      = boardConvention(cabi.ILP32F, "ilp32f", 4, 4, 16)
	lp64        = boardConvention(cabi.LP64, "lp64", 8, 0, 16)
	lp64d       = boardConvention(cabi.LP64D, "lp64d", 8, 8, 16)
	bareAArch64 = convention{cabi.AAPCS64, "board/aarch64", wideFrame, true}
)

// boardConvention has the frame of runtime/frame.h: eight floats, saved registers, and the
// integers just below the stack's arguments.
func boardConvention(c *cabi.Convention, runtime string, word, float, saved uint64) convention {
	integers := 8*float + saved
	f := frame{word: word, integers: integers, stack: integers + c.Integers*word}
	return convention{c, "board/" + runtime, f, true}
}

var boards = []target{
	cortexM("thumbv6m-none-eabi", &thumbV6, arch.SoftFloat, ""),
	cortexM("thumbv7m-none-eabi", &thumbV7, arch.SoftFloat|arch.Thumb2, ""),
	cortexM("thumbv7em-none-eabihf", &thumbVFP, arch.HardFloat|arch.Thumb2, "-mfpu=fpv4-sp-d16"),
	{triple: "riscv32-unknown-elf", elf: "riscv32-unknown-elf", machine: "riscv32", pageSize: packed,
		flags: "-march=rv32imac -mno-relax", traits: arch.SoftFloat | arch.AllRegisters,
		convention: &ilp32, withFloats: &ilp32f, floats: arch.SingleFloat},
	{triple: "riscv64-unknown-elf", elf: "riscv64-unknown-elf", machine: "riscv64", pageSize: packed,
		flags: "-march=rv64imac -mno-relax", traits: arch.SoftFloat | arch.AllRegisters,
		convention: &lp64, withFloats: &lp64d, floats: arch.DoubleFloat},
	// Without an MMU no access may be unaligned. ADRP counts in pages whether there are any or not.
	{triple: "aarch64-none-elf", elf: "aarch64-none-elf", machine: "aarch64", pageSize: packed, align: 4 << 10,
		flags: armFlags + " -mstrict-align", kernelFlags: armKernel, convention: &bareAArch64},
}

func cortexM(triple string, c *convention, traits arch.Traits, flags string) target {
	return target{
		triple: triple, elf: triple, machine: "arm", traits: arch.CortexM | traits,
		convention: c, pageSize: packed, flags: flags,
	}
}

// chooseABI finds the machine, with the target's traits. RISC-V's triples leave the float ABI
// open, so there the first object decides it.
func (b *builder) chooseABI() (err error) {
	chosen, machine := *b.target, arch.Named(b.machine)
	for _, in := range b.inputs {
		if chosen.withFloats == nil || !object.IsELF(in.Data) {
			continue
		}
		f, err := object.Parse(in.Name, in.Data)
		if err != nil || !machine.Runs(&f.Header) {
			break // the linker will say why
		}
		own, err := machine.Including(f)
		if err != nil {
			return err
		}
		if own.Traits&chosen.floats != 0 {
			chosen.convention, chosen.traits = chosen.withFloats, chosen.traits&^arch.Floats|chosen.floats
		}
		if own.Traits != 0 {
			break
		}
	}
	b.target = &chosen
	b.arch, err = machine.With(chosen.traits, "an image for "+b.triple)
	return err
}

// checkProcessor refuses objects for a processor that is not the target's.
func (b *builder) checkProcessor(plan *link.Plan) error {
	if b.traits == 0 {
		return nil
	}
	for f := range plan.Files() {
		own, err := arch.Named(b.machine).Including(f)
		switch {
		case err != nil:
			return err
		case own.Traits&^b.traits&arch.Thumb2 != 0:
			return f.Errorf("has Thumb-2 code, which the processors of %s cannot run", b.triple)
		case own.Traits&arch.AllRegisters != 0 && own.Traits&arch.Compressed == 0:
			return f.Errorf("is for a processor without compressed instructions, which tenon's start code has; " +
				"add c to -march, or use tenon link")
		}
	}
	return nil
}
