//go:build linux

package types_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cilium/ebpf/btf"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
	"tenon/kmod/internal/types"
)

const (
	kindInt, kindPointer, kindArray, kindStruct, kindUnion = 1, 2, 3, 4, 5
	kindEnum, kindForward, kindTypedef, kindConst          = 6, 7, 8, 10
)

// A distilled type is the one type in a .BTF.base.
type distilled struct {
	name       string
	kind, size uint32
	signed     bool // of an int; of a forward declaration, it is a union's
}

func encode(words []uint32, names string) []byte {
	size := uint32(4 * len(words))
	header := []uint32{0x1eb9f, 24, 0, size, size, uint32(len(names))}
	return append(must.Get(binary.Append(nil, binary.LittleEndian, append(header, words...))), names...)
}

// sections returns the .BTF and the .BTF.base of a module with one struct, whose one member has the
// distilled type through a pointer, a const or an array. A memberName of 0 is the module's own.
func (d distilled) sections(through, memberName uint32) (split, base []byte) {
	words, names := []uint32{1, d.kind << 24, d.size}, "\x00"+d.name+"\x00"
	switch {
	case d.kind == kindInt && d.signed:
		words = append(words, 1<<24|8*d.size)
	case d.kind == kindInt:
		words = append(words, 8*d.size)
	case d.kind == kindForward && d.signed:
		words[1] |= 1 << 31
	}
	own, step := uint32(len(names)), []uint32{0, through << 24, 1}
	if through == kindArray {
		step = []uint32{0, through << 24, 0, 1, 1, 2}
	}
	if memberName == 0 {
		memberName = own
	}
	return encode(append(step, own, kindStruct<<24|1, 1<<20, memberName, 2, 0), "own\x00"), encode(words, names)
}

// distil takes every type whose name repeats, and a sample of the rest.
func distil(t *testing.T, data []byte, random *rand.Rand) (repeated, single []distilled) {
	t.Helper()
	var all []distilled
	count := map[string]int{}
	for typ, err := range must.Get(btf.LoadSpecFromReader(strings.NewReader(string(data)))).All() {
		must.Do(err)
		d := distilled{name: typ.TypeName(), size: uint32(types.Size(typ))}
		switch typ := typ.(type) {
		case *btf.Struct:
			d.kind = kindStruct
		case *btf.Union:
			d.kind = kindUnion
		case *btf.Enum:
			d.kind = kindEnum
		case *btf.Fwd:
			d.kind, d.signed = kindForward, typ.Kind == btf.FwdUnion
		case *btf.Int:
			d.kind, d.signed = kindInt, typ.Encoding == btf.Signed
		}
		if d.kind != 0 && d.name != "" {
			all = append(all, d)
			count[d.name]++
		}
	}
	for _, d := range all {
		if count[d.name] > 1 {
			repeated = append(repeated, d)
		} else if d.kind == kindInt || random.IntN(30) == 0 || d.kind != kindStruct && random.IntN(8) == 0 {
			single = append(single, d)
		}
	}
	return repeated, single
}

// Debian's kernel loads a module whatever its BTF, but publishes that only if it has accepted it.
func TestDistilledBasesAgreeWithTheKernel(t *testing.T) {
	t.Parallel()
	k := testkernel.Get(t, "6.12")
	dir := t.TempDir()
	random := rand.New(rand.NewPCG(6, 12))
	built := k.Build(t, map[string]string{"m.c": "#include <linux/module.h>\nMODULE_LICENSE(\"GPL\");\n" +
		"MODULE_DESCRIPTION(\"m\");\n"})
	data := must.Get(must.Get(must.Get(kmod.OpenRoot(k.Root)).Kernel(k.Release)).BTF())
	table := must.Get(types.Parse(data, nil))
	repeated, single := distil(t, data, random)
	var cases []string
	var answers []error
	for i := range 300 {
		from := [][]distilled{repeated, single}[i%2]
		d, memberName := from[random.IntN(len(from))], uint32(0)
		switch random.IntN(9) {
		case 0, 1:
			d.size *= 2
		case 2:
			d.kind, d.size = kindForward, 0
		case 3:
			d.kind = []uint32{kindStruct, kindUnion, kindEnum, kindTypedef}[random.IntN(4)]
		case 4:
			d.signed = !d.signed
		case 5:
			d.name += "_"
		case 6:
			memberName = 1 + random.Uint32N(2)
		}
		through := []uint32{kindPointer, kindConst, kindArray}[random.IntN(3)]
		split, base := d.sections(through, memberName)
		testenv.Run(t, "objcopy", "--strip-debug", "--add-section", ".BTF="+testenv.Write(t, "split", split),
			"--add-section", ".BTF.base="+testenv.Write(t, "base", base),
			built+"/m.ko", fmt.Sprintf("%s/%03d.ko", dir, i))
		cases = append(cases, fmt.Sprintf("%+v through %d", d, through))
		answers = append(answers, table.Accept(split, base))
	}
	published := strings.Fields(k.Run(t, testkernel.Guest{Files: map[string]string{"/m": dir},
		Script: `for m in /m/*.ko; do insmod $m; test -e /sys/kernel/btf/m; echo $?; rmmod m; done`}))
	if len(published) != len(cases) || !slices.Contains(published, "0") || !slices.Contains(published, "1") {
		t.Fatal("the guest printed", published)
	}
	for i, err := range answers {
		if (err == nil) != (published[i] == "0") {
			t.Errorf("%s: tenon says %v, and the kernel the opposite", cases[i], err)
		}
	}
	t.Log(strings.Count(strings.Join(published, ""), "0"), "accepted")
	checkStrictVerdicts(t, k, dir, answers)
}

// checkStrictVerdicts has the modules judged for the same kernel, had it been built to refuse a mismatch.
func checkStrictVerdicts(t *testing.T, k *testkernel.Kernel, dir string, answers []error) {
	t.Helper()
	boot := t.TempDir()
	elf := string(must.Get(must.Get(must.Get(kmod.OpenRoot(k.Root)).Kernel(k.Release)).ELF()))
	elf = strings.ReplaceAll(elf, "module BTF mismatch detected", "----------------------------")
	config := strings.ReplaceAll(string(testenv.Read(t, k.Config())), "CONFIG_MODULE_ALLOW_BTF_MISMATCH=y", "")
	must.Do(os.WriteFile(filepath.Join(boot, "vmlinux"), []byte(elf), 0o644))
	must.Do(os.WriteFile(filepath.Join(boot, "config-"+k.Release), []byte(config), 0o644))
	options := kmod.GateOptions{Options: kmod.Options{Each: true}}
	matrix := must.Get(must.Get(kmod.OpenRoot("/")).Gate([]string{boot + "/vmlinux"}, []string{dir}, options))
	for i, v := range matrix.Kernels[0].Verdicts {
		want := "loads"
		if errors.Is(answers[i], types.ErrName) {
			want = "ENOENT"
		} else if answers[i] != nil {
			want = "EINVAL"
		}
		if v.Answer() != want || slices.Contains(v.Unchecked, "btf") {
			t.Errorf("want %s: %+v", want, v)
		}
	}
}

func FuzzAccept(f *testing.F) {
	split, base := distilled{name: "device", kind: kindStruct, size: 8}.sections(kindArray, 0)
	f.Add(split, base)
	kernel := must.Get(types.Parse(base, nil))
	f.Fuzz(func(_ *testing.T, split, base []byte) { _ = kernel.Accept(split, base) })
}

func TestMain(m *testing.M) {
	scratch := must.Get(os.MkdirTemp("", "tenon-types"))
	defer os.RemoveAll(scratch)
	must.Do(testkernel.UseCache(scratch))
	m.Run()
}
