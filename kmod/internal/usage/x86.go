package usage

import (
	"bytes"
	"debug/elf"
	"maps"
	"slices"

	"github.com/cilium/ebpf/btf"
	"golang.org/x/arch/x86/x86asm"

	"tenon/internal/object"
)

// The code is read once, from top to bottom. Each register holds a place or nothing. Where
// branches join, the one above wins, since a register there holds the same variable either way.

type registers [16]place

// The registers, as instructions number them.
const (
	rax, rcx, rdx, rsp, rsi, rdi = 0, 1, 2, 4, 6, 7
	r8, r9, r10, r11             = 8, 9, 10, 11
)

var argumentRegisters = [maxParameters]int{rdi, rsi, rdx, rcx, r8, r9}

// A tracer follows the pointers in one function.
type tracer struct {
	*image
	section  *section
	function *function
	registers
	stack   *value
	slots   map[int64]place
	ahead   map[int64]*registers // at the targets of jumps
	settled registers            // before the function began to return

	inst   x86asm.Inst
	end    int64          // of the instruction
	relocs []object.Reloc // within it
}

func (m *image) traceX86(s *section) {
	starts := slices.Sorted(maps.Keys(s.value.functions))
	for i, start := range starts {
		end := int64(len(s.data))
		if i+1 < len(starts) {
			end = min(starts[i+1], end)
		}
		t := &tracer{image: m, section: s}
		t.enter(start)
		t.run(start, end)
	}
}

func (t *tracer) enter(start int64) {
	t.function = t.functionAt(place{t.section.value, start})
	t.stack, t.slots, t.ahead = &value{section: true}, map[int64]place{}, map[int64]*registers{}
	t.registers = registers{rsp: {t.stack, 0}}
	for i, r := range argumentRegisters {
		t.registers[r] = place{t.function.parameters[i], 0}
	}
	t.settled = t.registers
}

func (t *tracer) run(at, end int64) {
	const endbr64 = "\xf3\x0f\x1e\xfa"
	fallsThrough := true
	for ; at >= 0 && at < end; at = t.end {
		if saved := t.ahead[at]; !fallsThrough && saved != nil {
			t.registers = *saved
			fallsThrough = true
		}
		code := t.section.data[at:end]
		if bytes.HasPrefix(code, []byte(endbr64)) {
			t.end = at + int64(len(endbr64))
			continue
		}
		var err error
		t.inst, err = x86asm.Decode(code, 64)
		if err != nil || t.inst.Op == 0 { // vector code, which reads buffers
			return
		}
		t.end = at + int64(t.inst.Len)
		t.relocs = t.section.relocsIn(at, t.end)
		if t.inst.Op == x86asm.NOP || t.inst.Op == x86asm.INT {
			continue
		}
		if !fallsThrough { // only a jump from below leads here
			t.registers = t.settled
		}
		fallsThrough = t.step(at)
	}
}

// step follows one instruction, and reports whether the next runs after it.
func (t *tracer) step(at int64) (fallsThrough bool) {
	first, second := t.inst.Args[0], t.inst.Args[1]
	_, isBranch := first.(x86asm.Rel)
	isWord := t.inst.DataSize == 64
	switch op := t.inst.Op; {
	case op == x86asm.RET:
		t.registers[rax].handTo(t.function.result)
		return false
	case op == x86asm.CALL:
		t.call(at)
	case isBranch || op == x86asm.JMP:
		t.jump(at)
		return op != x86asm.JMP
	case op == x86asm.LEA:
		t.set(first, t.address(second.(x86asm.Mem)))
	case op == x86asm.MOV && isWord:
		t.set(first, t.get(second))
	case op == x86asm.PUSH:
		t.registers[rsp].offset -= t.word
		t.slots[t.registers[rsp].offset] = t.get(first)
	case op == x86asm.POP:
		t.set(first, place{})
		t.registers[rsp].offset += t.word
	case (op == x86asm.ADD || op == x86asm.SUB) && isWord && t.adjust(first, second):
	default:
		t.other(first)
	}
	if t.inst.Op != x86asm.POP && number(first) != rsp {
		t.settled = t.registers
	}
	return true
}

// number returns that of the whole register that an operand is part of, or -1.
func number(operand x86asm.Arg) int {
	r, _ := operand.(x86asm.Reg)
	switch {
	case r >= x86asm.AX && r <= x86asm.R15:
		return int(r-x86asm.AX) % 16
	case r >= x86asm.AH && r <= x86asm.R15B:
		return int(r - x86asm.AH)
	case r >= x86asm.AL && r <= x86asm.BL:
		return int(r - x86asm.AL)
	}
	return -1
}

func (t *tracer) register(r int) place {
	if t.registers[r].value == nil {
		t.registers[r] = place{t.newValue(), 0}
	}
	return t.registers[r]
}

// relocated returns what the instruction's immediate or else its displacement refers to.
func (t *tracer) relocated(immediate bool) (p place, found bool) {
	_, hasImmediate := t.inst.Args[1].(x86asm.Imm)
	for _, r := range t.relocs {
		toEnd := t.end - int64(r.Offset)
		inImmediate := hasImmediate && (toEnd == 4 || r.Type == uint32(elf.R_X86_64_64))
		if inImmediate != immediate {
			continue
		}
		p = t.target(r)
		if r.Type == uint32(elf.R_X86_64_PC32) || r.Type == uint32(elf.R_X86_64_PLT32) {
			p.offset += toEnd
		}
		return p, true
	}
	return place{}, false
}

func (t *tracer) address(m x86asm.Mem) place {
	if p, found := t.relocated(false); found {
		return p
	}
	base := number(m.Base)
	if base < 0 || m.Index != 0 && m.Scale == 1 { // then either register may be the pointer
		return place{}
	}
	p := t.register(base)
	p.offset += int64(int32(m.Disp))
	return p
}

func (t *tracer) get(operand x86asm.Arg) place {
	switch operand := operand.(type) {
	case x86asm.Imm:
		p, _ := t.relocated(true)
		return p
	case x86asm.Mem:
		p := t.address(operand)
		if p.value == t.stack {
			return t.slots[p.offset]
		}
		if p.value != nil {
			p.access(t.word)
			return t.load(p)
		}
	case x86asm.Reg:
		if number(operand) >= 0 {
			return t.register(number(operand))
		}
	}
	return place{}
}

func (t *tracer) set(operand x86asm.Arg, to place) {
	m, isMemory := operand.(x86asm.Mem)
	if !isMemory {
		if r := number(operand); r >= 0 {
			t.registers[r] = to
		}
		return
	}
	switch p := t.address(m); {
	case p.value == t.stack:
		t.slots[p.offset] = to
	case p.value != nil:
		p.access(t.word)
		if to.value != nil {
			t.store(p, to)
		}
	}
}

// adjust adds a constant to a register, if that is what the instruction does.
func (t *tracer) adjust(first, second x86asm.Arg) bool {
	amount, isConstant := second.(x86asm.Imm)
	r := number(first)
	if !isConstant || r < 0 || t.relocs != nil {
		return false
	}
	if t.inst.Op == x86asm.SUB {
		amount = -amount
	}
	t.register(r)
	t.registers[r].offset += int64(amount)
	return true
}

// other notes the memory that any other instruction touches, and the register that it overwrites.
func (t *tracer) other(first x86asm.Arg) {
	for _, operand := range t.inst.Args {
		if m, ok := operand.(x86asm.Mem); ok && t.inst.MemBytes > 0 {
			if p := t.address(m); p.value != nil {
				p.access(int64(t.inst.MemBytes))
			}
		}
	}
	switch op := t.inst.Op; {
	case op == x86asm.CMP, op == x86asm.TEST, op == x86asm.BT:
	case op >= x86asm.CMOVA && op <= x86asm.CMOVS: // it chooses between two of a kind
	case op == x86asm.MUL, op == x86asm.DIV, op == x86asm.IDIV, op == x86asm.CDQE, op == x86asm.CMPXCHG:
		t.registers[rax] = place{}
	case number(first) >= 0 && number(first) != rsp:
		t.registers[number(first)] = place{}
	}
}

// destination returns the target of a branch, and its name if that is an import.
func (t *tracer) destination() (p place, name string) {
	distance, isDirect := t.inst.Args[0].(x86asm.Rel)
	switch {
	case !isDirect:
		t.other(nil)
		return place{}, ""
	case t.relocs == nil:
		return place{t.section.value, t.end + int64(distance)}, ""
	}
	p, _ = t.relocated(false)
	return p, t.importName(t.relocs[0])
}

func (t *tracer) jump(at int64) {
	to, name := t.destination()
	switch {
	case name == "__x86_return_thunk":
		t.registers[rax].handTo(t.function.result)
	case to.value == t.section.value && to.functions[to.offset] == nil:
		if to.offset > at && t.ahead[to.offset] == nil {
			t.ahead[to.offset] = new(t.registers)
		}
	default: // a tail call
		t.pass(to, name).handTo(t.function.result)
	}
}

func (t *tracer) call(at int64) {
	to, name := t.destination()
	if name == "__fentry__" {
		// Without its symbol, this is all that shows where a function starts.
		if at > 4 && t.section.value.functions[at] == nil && t.section.value.functions[at-4] == nil {
			t.enter(at)
		}
		return
	}
	result := t.pass(to, name)
	for _, r := range [...]int{rcx, rdx, rsi, rdi, r8, r9, r10, r11} {
		t.registers[r] = place{}
	}
	t.registers[rax] = result
}

// pass hands the arguments to a function, and returns its result.
func (t *tracer) pass(to place, name string) place {
	var arguments [maxParameters]place
	for i, r := range argumentRegisters {
		arguments[i] = t.registers[r]
	}
	result := place{t.newValue(), 0}
	if to.value != nil && to.functions[to.offset] != nil {
		callee := to.functions[to.offset]
		for i, argument := range arguments {
			argument.handTo(callee.parameters[i])
		}
		place{callee.result, 0}.handTo(result.value)
	} else if prototype, ok := t.symbolType(name).(*btf.FuncProto); ok {
		t.learnCall(prototype, arguments[:], result)
	}
	return result
}
