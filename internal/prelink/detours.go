package prelink

// x86-64 code that was compiled for an executable takes a library's variable, such as stderr, to
// be within 2 GiB, and counts on the linker to make a copy there. The library would not use an
// image's copy. So each such instruction is changed to go through a word that holds the address.

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"tenon/internal/link"
	"tenon/internal/object"
)

// farSite is a reference to an import, which has that index in the dynamic symbol table.
type farSite struct {
	link.LateSite
	name   string
	symbol uint32
}

// redirect changes the instructions, and returns the code for the pages after the extra variables.
func (o *output) redirect(far []farSite) ([]byte, error) {
	slots := o.addWords(make([]uint64, len(far))...)
	d := assembler{addr: object.AlignUp(o.addWords(), o.PageSize)}
	for i, site := range far {
		start, inst, ok := o.instructionAt(site.LateSite)
		if !ok {
			return nil, o.notPIC(site.LateSite, site.name)
		}
		code, field, slot := o.memory[start:][:inst.Len], int(site.Addr-start), slots+8*uint64(i)
		o.relocate(slot, o.Arch.Word, site.symbol, site.Addend+int64(inst.Len-field))
		if !d.detour(inst, code, field, o.base+start, slot) {
			return nil, o.notPIC(site.LateSite, site.name)
		}
	}
	return d.code, nil
}

// instructionAt finds the instruction whose memory operand a site is, by reading its function.
func (l *linker) instructionAt(site link.LateSite) (start uint64, inst x86asm.Inst, ok bool) {
	isDistance := l.Arch.Machine == elf.EM_X86_64 && elf.R_X86_64(site.Type) == elf.R_X86_64_PC32
	function, ok := l.linked.Symbols.Covering(site.Addr)
	if !ok || !isDistance || function.Kind != link.Function {
		return 0, inst, false
	}
	const endbr64, modeAndBase, fromRIP = "\xf3\x0f\x1e\xfa", 0xc7, 0x05
	for start = function.Addr; start < site.Addr; start += uint64(inst.Len) {
		if bytes.HasPrefix(l.memory[start:], []byte(endbr64)) {
			inst.Len = len(endbr64)
			continue
		}
		var err error
		if inst, err = x86asm.Decode(l.memory[start:], 64); err != nil || inst.Op == 0 {
			break
		}
		if start+uint64(inst.Len) >= site.Addr+4 {
			return start, inst, l.memory[site.Addr-1]&modeAndBase == fromRIP
		}
	}
	return 0, inst, false
}

// assembler writes code that will be at addr.
type assembler struct {
	addr uint64
	code []byte
}

func (a *assembler) next() uint64 { return a.addr + uint64(len(a.code)) }

func (a *assembler) add(code ...byte) { a.code = append(a.code, code...) }

// addRelative adds an instruction that ends with the distance to target.
func (a *assembler) addRelative(target uint64, opcode ...byte) {
	a.add(opcode...)
	a.code = binary.LittleEndian.AppendUint32(a.code, uint32(target-a.next()-4))
}

// detour changes the instruction in code, which is at addr, to use the address in slot.
func (a *assembler) detour(inst x86asm.Inst, code []byte, field int, addr, slot uint64) bool {
	const load, call, jump, nop = 0x8b, 0xe8, 0xe9, 0x90
	original, end := slices.Clone(code), addr+uint64(len(code))
	replace := func(target uint64, opcode ...byte) {
		site := assembler{addr, bytes.Repeat([]byte{nop}, len(code)-len(opcode)-4)}
		site.addRelative(target, opcode...)
		copy(code, site.code)
	}
	switch inst.Op {
	case x86asm.LEA:
		original[field-2] = load
		replace(slot, original[:field]...)
		return true
	case x86asm.CALL, x86asm.JMP:
		replace(a.next(), map[x86asm.Op]byte{x86asm.CALL: call, x86asm.JMP: jump}[inst.Op])
		a.addRelative(slot, 0x4c, load, 0x1d) // mov slot(%rip), %r11
		a.add(0x41, 0xff, 0x23)               // jmp *(%r11)
		return true
	}
	uses := func(register string) bool {
		return slices.ContainsFunc(inst.Args[:], func(arg x86asm.Arg) bool {
			r, ok := arg.(x86asm.Reg)
			return ok && strings.Contains(r.String(), register)
		})
	}
	scratch := x86asm.RSI
	if uses("SI") {
		scratch = x86asm.RDI
	}
	if uses("SP") || uses("SI") && uses("DI") || inst.Op == x86asm.PUSH || inst.Op == x86asm.POP {
		return false
	}
	const registerField, fromRegister = 0x38, 0x80
	r := byte(scratch - x86asm.RAX)
	original[field-1] = original[field-1]&registerField | fromRegister | r
	clear(original[field:][:4])
	replace(a.next(), jump)
	a.add(0x48, 0x8d, 0x64, 0x24, 0x80, 0x50|r)          // lea -128(%rsp), %rsp, past the red zone; push
	a.addRelative(slot, 0x48, load, r<<3|0x05)           // mov slot(%rip), scratch
	a.add(original...)                                   // with 0(scratch) for its operand
	a.add(0x58|r, 0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0) // pop; lea 128(%rsp), %rsp
	a.addRelative(end, jump)
	return true
}
