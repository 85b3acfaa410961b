//go:build linux

package layouts

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/arch/x86/x86asm"

	"tenon/internal/testenv/must"
	"tenon/kmod"
)

var (
	first = flag.Int("first", builtFor, "the build of Debian's 6.1 that the sweep starts from")
	last  = flag.Int("last", next, "the build that it ends at")
)

// A share is how many of some things came out right.
type share struct{ right, all int }

func (s *share) add(isRight bool, things int) {
	s.all += things
	if isRight {
		s.right += things
	}
}

func (s share) isBelow(percent int) bool { return s.right*100 < s.all*percent }

type tally struct {
	// Of the modules that pass the CRCs: those with the same code, and those with other offsets.
	fitting, heldBack share
	// caught has those with other offsets that the CRCs refuse, judged as if they passed.
	caught, explained share
}

// TestSweep uses the kernel's own modules as an oracle. One whose code is the same in two builds is
// sound on both, and one whose code differs only in offsets is not.
func TestSweep(t *testing.T) {
	t.Parallel()
	var sum tally
	for build := *first; build < *last; build++ {
		sum.add(t, build)
		t.Logf("up to -%d: %+v", build+1, sum)
	}
	if sum.fitting.all == 0 || sum.fitting.isBelow(95) || sum.heldBack.isBelow(100) ||
		sum.caught.all == 0 || sum.caught.isBelow(90) || sum.explained.isBelow(95) {
		t.Error("that is too few")
	}
}

func (sum *tally) add(t *testing.T, build int) {
	open := func(build int) (*kmod.Root, *kmod.Kernel) {
		root := must.Get(kmod.OpenRoot(debian(t, build).Root))
		return root, must.Get(root.Kernel(release(build)))
	}
	_, older := open(build)
	root, newer := open(build + 1)
	tree := debian(t, build).Modules()
	rebuiltTree := debian(t, build+1).Modules()
	options := kmod.Options{Each: true, BuiltFor: older}
	var forged []*kmod.Module
	for _, v := range must.Get(root.CheckFiles([]*kmod.Kernel{newer}, []string{tree + "/kernel"}, options))[0] {
		rebuilt := rebuiltTree + strings.TrimPrefix(v.Module, tree)
		if _, err := os.Stat(rebuilt); err != nil {
			continue
		}
		before, after := codeOf(v.Module), codeOf(rebuilt)
		switch isSame := slices.EqualFunc(before, after, bytes.Equal); {
		case isSame && v.Loads:
			sum.fitting.add(v.Fits(), 1)
		case isSame || !differInOffsets(before, after):
		case v.Loads:
			sum.heldBack.add(!v.Fits(), 1)
		default:
			forged = append(forged, withCRCsOf(newer, v.Module))
		}
	}
	for _, v := range must.Get(newer.Check(forged, options)) {
		if v.Loads {
			sum.caught.add(!v.Fits(), 1)
		}
	}
	changes, _, err := kmod.Diff(older, newer)
	must.Do(err)
	for _, c := range must.Get(kmod.Explain(older, newer, changes)) {
		sum.explained.add(!c.Unknown, len(c.Symbols))
	}
}

// withCRCsOf returns a module as it would be if no CRC had seen a change. It is never loaded.
func withCRCsOf(k *kmod.Kernel, path string) *kmod.Module {
	data := bytes.Clone(must.Get(kmod.OpenModule(path)).ELF())
	versions := must.Get(elf.NewFile(bytes.NewReader(data))).Section("__versions")
	for row := range slices.Chunk(data[versions.Offset:][:versions.Size], 64) {
		if e := must.Get(k.Export(string(bytes.TrimRight(row[8:], "\x00")))); e != nil {
			binary.LittleEndian.PutUint64(row, uint64(e.CRC))
		}
	}
	return must.Get(kmod.ParseModule(path, data))
}

// codeOf returns the code of each function, in the order of their names.
func codeOf(path string) (functions [][]byte) {
	file := must.Get(elf.Open(path))
	defer file.Close()
	symbols := must.Get(file.Symbols())
	slices.SortStableFunc(symbols, func(a, b elf.Symbol) int { return strings.Compare(a.Name, b.Name) })
	sections := map[elf.SectionIndex][]byte{}
	for _, s := range symbols {
		if elf.ST_TYPE(s.Info) != elf.STT_FUNC || s.Size == 0 {
			continue
		}
		if sections[s.Section] == nil {
			sections[s.Section] = must.Get(file.Sections[s.Section].Data())
		}
		functions = append(functions, sections[s.Section][s.Value:s.Value+s.Size])
	}
	return functions
}

// differInOffsets reports whether the instructions are the same but for their numbers, and
// some displacement from a pointer is among those.
func differInOffsets(before, after [][]byte) (differ bool) {
	isAlike := slices.EqualFunc(before, after, func(a, b []byte) bool {
		if bytes.Equal(a, b) {
			return true
		}
		oldShape, oldOffsets := disassemble(a)
		newShape, newOffsets := disassemble(b)
		differ = differ || !slices.Equal(oldOffsets, newOffsets)
		return slices.Equal(oldShape, newShape)
	})
	return isAlike && differ
}

type instruction struct {
	op   x86asm.Op
	args x86asm.Args
}

func disassemble(code []byte) (shape []instruction, offsets []int64) {
	for len(code) > 0 {
		inst, _ := x86asm.Decode(code, 64)
		code = code[max(inst.Len, 1):]
		if inst.Op == x86asm.NOP || inst.Op == x86asm.INT {
			continue
		}
		for i, arg := range inst.Args {
			switch arg := arg.(type) {
			case x86asm.Rel, x86asm.Imm:
				inst.Args[i] = nil
			case x86asm.Mem:
				if arg.Base != x86asm.RSP && arg.Base != x86asm.RIP {
					offsets = append(offsets, arg.Disp)
				}
				arg.Disp = 0
				inst.Args[i] = arg
			}
		}
		shape = append(shape, instruction{inst.Op, inst.Args})
	}
	return shape, offsets
}

// From -60 to -61 nearly every CRC changes, for one field that was split in two.
func TestCauses(t *testing.T) {
	t.Parallel()
	root := newRoot(t, 60, 61)
	out := expect(t, 1, "struct mm_struct gained tlb_flush_batch_pending", "diff", "--why", "--root", root, release(60),
		release(61))
	if !strings.Contains(out, "- atomic_t tlb_flush_batched;") || strings.Count(out, "\n") >= 20 {
		t.Errorf("diff --why printed\n%s", out)
	}
	module := debian(t, 60).Modules() + "/kernel/drivers/net/dummy.ko"
	args := []string{"--root", root, "-k", release(61), module}
	expect(t, 1, "struct mm_struct gained", append([]string{"check"}, args...)...)
	expect(t, 1, "struct mm_struct gained", "diff", "--why", "--root", root, release(60), release(61), module)
	widest := check(t, 1, args...).Causes[0]
	if path := widest.Path; widest.Type != "struct mm_struct" || !slices.Contains(widest.Symbols, path[0]) ||
		!strings.Contains(path[len(path)-1], "mm_struct") {
		t.Errorf("the widest cause is %+v", widest)
	}
}
