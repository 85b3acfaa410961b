//go:build linux && amd64

package bind

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"tenon/internal/testenv"
)

var (
	seed    = flag.Uint64("seed", 1, "of the random records")
	records = flag.Int("records", 150, "how many of them")
)

// A leaf is a number in a record, by its path in C, with a value that fits.
type leaf struct {
	path  string
	value int
}

// inventor makes up records with bit-fields, unions, arrays and packing.
type inventor struct {
	*rand.Rand
	names int
}

var scalars = strings.Split("signed char,unsigned char,short,unsigned short,int,unsigned,long,unsigned long,_Bool,"+
	"float,double,float,double,float", ",")

func (in *inventor) value(scalar string, bits int) int {
	if scalar == "_Bool" {
		return 1
	}
	n := 1 + in.IntN(1<<min(bits, 7)-1)
	if !strings.HasPrefix(scalar, "unsigned") {
		n = -(n + 1) / 2
	}
	return n
}

// record returns a type, and the leaves that can hold values at one time.
func (in *inventor) record(depth int) (string, []leaf) {
	keyword := []string{"struct", "struct", "struct", "union"}[in.IntN(4)]
	var members []string
	var leaves []leaf
	count := 1 + in.IntN(4)
	chosen := in.IntN(count)
	for i := range count {
		member, inner := in.member(depth)
		members = append(members, member)
		if keyword == "struct" || i == chosen {
			leaves = append(leaves, inner...)
		}
	}
	if in.IntN(6) == 0 {
		keyword += " __attribute__((packed))"
	}
	return keyword + " { " + strings.Join(members, " ") + " }", leaves
}

func (in *inventor) member(depth int) (string, []leaf) {
	in.names++
	name := fmt.Sprint("m", in.names)
	scalar := scalars[in.IntN(len(scalars))]
	switch kind := in.IntN(10); {
	case kind == 0 && depth < 2:
		inner, leaves := in.record(depth + 1)
		return inner + ";", leaves
	case kind == 1 && depth < 2:
		inner, leaves := in.record(depth + 1)
		for i := range leaves {
			leaves[i].path = "." + name + leaves[i].path
		}
		return inner + " " + name + ";", leaves
	case kind == 2:
		length := 1 + in.IntN(3)
		path := fmt.Sprintf(".%s[%d]", name, in.IntN(length))
		return fmt.Sprintf("%s %s[%d];", scalar, name, length), []leaf{{path, in.value(scalar, 8)}}
	case kind <= 4 && scalar != "float" && scalar != "double":
		widths := map[string]int{"_Bool": 1, "char": 8, "short": 16, "int": 32, "unsigned": 32, "long": 64}
		bits := 1 + in.IntN(widths[scalar[strings.LastIndex(scalar, " ")+1:]])
		return fmt.Sprintf("%s %s : %d;", scalar, name, bits), []leaf{{"." + name, in.value(scalar, bits)}}
	}
	return scalar + " " + name + ";", []leaf{{"." + name, in.value(scalar, 8)}}
}

// invent returns a header whose functions make and check records, and a row of Go for each.
func invent(seed uint64, count int) (header string, rows []string) {
	in := &inventor{Rand: rand.New(rand.NewPCG(seed, 0))}
	for i := range count {
		record, leaves := in.record(0)
		var before, sets, checks, values string
		for n := range in.IntN(14) {
			before += fmt.Sprintf("%s a%d, ", []string{"long", "double"}[in.IntN(2)], n)
			checks += fmt.Sprintf(" && a%d == %[1]d", n)
		}
		for _, l := range leaves {
			sets += fmt.Sprintf("r%s = %d; ", l.path, l.value)
			checks += fmt.Sprintf(" && r%s == %d", l.path, l.value)
			values += fmt.Sprintf("%q: %d, ", l.path, l.value)
		}
		header += fmt.Sprintf("typedef %s r%d;\nstatic inline r%[2]d make%[2]d(void) { r%[2]d r = {}; %s return r; }\n"+
			"static inline int check%[2]d(%[4]sr%[2]d r, long x, double y) { return x == 100 && y == 101%[5]s; }\n",
			record, i, sets, before, checks)
		rows = append(rows, fmt.Sprintf("{%q, p.Make%d, p.Check%[2]d, map[string]int{%s}},\n", record, i, values))
	}
	return header, rows
}

func TestRandomRecords(t *testing.T) {
	for i, c := range []struct {
		machine  testenv.Machine
		compiler string
	}{{testenv.AMD64, "gcc"}, {testenv.AMD64, "clang-19"}, {testenv.ARM64, "aarch64-linux-gnu-gcc"}} {
		t.Run(c.compiler, func(t *testing.T) {
			t.Parallel()
			m := newModule(t, c.machine, "random")
			header, rows := invent(3**seed+uint64(i), *records)
			m.write("p.h", header)
			source := m.bind("p", "--cc", c.compiler, "--short", "[05]$", "p.h")
			m.compareWithC(source, []string{"p.h"})
			_, disputed, _ := strings.Cut(source, "since compilers disagree")
			if strings.Count(disputed, "make") > len(rows)/25 {
				t.Errorf("too many are left out:%s", disputed)
			}
			table := "package user\nimport \"user/p\"\nvar cases = []record{\n"
			for i, row := range rows {
				if !strings.Contains(disputed, fmt.Sprintf("make%d\n", i)) {
					table += row
				}
			}
			m.write("table_test.go", table+"}\n")
			m.test()
		})
	}
}
