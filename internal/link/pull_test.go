package link_test

import (
	"debug/elf"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"tenon/internal/link"
	"tenon/internal/object"
	"tenon/internal/testenv/must"
)

func definingObject(symbols []string) []byte {
	header := object.Header{Format: object.Format{Is64: true}, Type: elf.ET_REL, Machine: elf.EM_X86_64}
	w := object.Writer{Header: header}
	var names object.Strings
	table := make([]object.Symbol, 1)
	for _, name := range symbols {
		info := elf.ST_INFO(elf.STB_GLOBAL, elf.STT_OBJECT)
		table = append(table, object.Symbol{NameOffset: names.Add(name), Section: object.SectionAbsolute, Info: info})
	}
	w.AddSymbols(table, names)
	return w.Bytes()
}

func TestMembersComeInTheOrderOfAShuffledIndex(t *testing.T) {
	const count, nameSize, offsetsAt = 300, len("a000\x00"), 8 + 60 + 4
	var members []object.OutputMember
	var roots []string
	for i := range count {
		symbols := []string{fmt.Sprintf("a%03d", i), fmt.Sprintf("b%03d", i)}
		member := object.OutputMember{Name: fmt.Sprint(i), Data: definingObject(symbols), Symbols: symbols}
		members = append(members, member)
		roots = append(roots, symbols[1])
	}
	sorted := must.Get(object.WriteArchive(members))
	for seed := range uint64(10) {
		data := slices.Clone(sorted)
		var want []string
		for to, from := range rand.New(rand.NewPCG(seed, 0)).Perm(2 * count) {
			const namesAt = offsetsAt + 4*2*count
			copy(data[offsetsAt+4*to:][:4], sorted[offsetsAt+4*from:])
			copy(data[namesAt+nameSize*to:][:nameSize], sorted[namesAt+nameSize*from:])
			if name := fmt.Sprintf("lib.a(%d)", from/2); !slices.Contains(want, name) {
				want = append(want, name)
			}
		}
		config := link.Config{Roots: roots, OnlyRoots: true}
		plan := must.Get(link.NewPlan(config, []link.Input{{Name: "lib.a", Data: data}}))
		var got []string
		for f := range plan.Files() {
			got = append(got, f.Name)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: took %v, want %v", seed, got, want)
		}
	}
}
