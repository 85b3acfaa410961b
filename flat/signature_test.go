//go:build linux && amd64

package flat_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"tenon/flat"
	"tenon/internal/testenv"
)

var signatures = flag.Int("signatures", 8, "how many random entry signatures to run on each target")

// cType is a type, and the paths from a value of it to each of its numbers.
type cType struct {
	name   string
	leaves []leaf
}

type leaf struct{ path, scalar string }

func oneOf(r *rand.Rand, scalars ...string) cType {
	name := scalars[r.IntN(len(scalars))]
	return cType{name, []leaf{{"", name}}}
}

// typeMaker writes the typedefs of random types.
type typeMaker struct {
	*rand.Rand
	scalars  []string
	typedefs []string
}

func (m *typeMaker) scalar() cType { return oneOf(m.Rand, m.scalars...) }

func (m *typeMaker) any(depth int) cType {
	if depth == 2 || m.IntN(2+2*depth) > 0 {
		return m.scalar()
	}
	var members string
	var leaves []leaf
	kind := []string{"struct", "struct", "struct", "struct", "union", "struct __attribute__((packed))"}[m.IntN(6)]
	same, uniform := m.scalar(), m.IntN(3) == 0
	for i := range 1 + m.IntN(4) {
		member, suffix, indexes := m.any(depth+1), "", []string{""}
		if uniform {
			member = same
		}
		switch shape := m.IntN(8); {
		case shape == 0:
			suffix, indexes = "[2]", []string{"[0]", "[1]"}
		case shape == 1 && member.name == "int":
			suffix = ":11"
		}
		members += fmt.Sprintf("%s m%d%s; ", member.name, i, suffix)
		for _, index := range indexes {
			for _, l := range member.leaves {
				if kind != "union" || i == 0 {
					leaves = append(leaves, leaf{fmt.Sprintf(".m%d%s%s", i, index, l.path), l.scalar})
				}
			}
		}
	}
	name := fmt.Sprintf("t%d", len(m.typedefs))
	m.typedefs = append(m.typedefs, fmt.Sprintf("typedef %s { %s} %s;\n", kind, members, name))
	return cType{name, leaves}
}

// randomCase writes a plugin that reports the first wrong number among its arguments,
// and a host that checks the result.
func randomCase(r *rand.Rand, context flat.Context) string {
	m := &typeMaker{Rand: r, scalars: []string{"char", "uint8_t", "_Bool", "short", "uint16_t", "int", "int", "long", "int64_t"}}
	if context == flat.User {
		m.scalars = append(m.scalars, "float", "float", "double", "double")
	}
	var parameters, arguments, set, check, setResult, checkResult string
	count := 0
	for i := range r.IntN(24) {
		p := m.any(0)
		if context == flat.User && r.IntN(16) == 0 {
			p = oneOf(r, "long double", "_Complex float", "_Complex double")
		}
		parameters += fmt.Sprintf(", %s p%d", p.name, i)
		arguments += fmt.Sprintf(", p%d", i)
		set += fmt.Sprintf("static %s p%d;\n", p.name, i)
		for _, leaf := range p.leaves {
			count++
			number := r.IntN(256) - 128
			set += fmt.Sprintf("p%d%s = %d;\n", i, leaf.path, number)
			wrong := "p%d%s != (%s)%d"
			if p.name == "long double" { // which would need a library to compare
				wrong = "__builtin_memcmp(&p%d%s, &(%s){%d}, __LDBL_MANT_DIG__ == 64 ? 10 : sizeof(long double))"
			}
			check += fmt.Sprintf("if ("+wrong+") report(%d);\n", i, leaf.path, leaf.scalar, number, count)
		}
	}
	result := m.any(0)
	for i, leaf := range result.leaves {
		setResult += fmt.Sprintf("result%s = %d;\n", leaf.path, 1+i%127)
		checkResult += fmt.Sprintf("CHECK(result%s == (%s)%d);\n", leaf.path, leaf.scalar, 1+i%127)
	}
	failure := ", 1"
	if result.leaves[0].path == "" {
		failure = " == (" + result.name + ")-2"
	}
	return fmt.Sprintf(`#include "host.h"
%[1]s
#ifndef HOST
void report(int);
%[2]s dyncode_entry(%[3]s) { report(0); %[6]s static %[2]s result; %[7]s return result; }
#else
static int wrong = -1;
static void report(int number) { if (wrong <= 0) wrong = number; }
static void *resolve(uint64_t hash, void *cookie) { if (cookie == &wrong) OFFER(report); return 0; }
int run(void *image) {
%[2]s (*entry)(resolver *, void *%[4]s) = image;
%[5]s
CHECK((entry(resolve, 0%[9]s)%[10]s) && wrong == -1);
%[2]s result = entry(resolve, &wrong%[9]s);
if (wrong) return -1000 - wrong;
%[8]s return 0; }
#endif
`, strings.Join(m.typedefs, ""), result.name, strings.TrimPrefix(parameters, ", "), parameters, set, check, setResult, checkResult, arguments, failure)
}

// Two more parameters in front move the others between registers and the stack. The
// host's compiler knows where each belongs.
func TestRandomSignatures(t *testing.T) {
	t.Parallel()
	eachTarget(t, func(t *testing.T, target string) {
		var content string
		defer func() {
			if t.Failed() {
				t.Log(content)
			}
		}()
		for seed := range uint64(*signatures) {
			context := contexts[seed%4/3]
			content = randomCase(rand.New(rand.NewPCG(seed, uint64(flat.HashOf(target)))), context)
			source := testenv.Write(t, "random.c", []byte(content))
			image := build(t, flat.Options{Target: target, Context: context, CompilerFlags: []string{"-Itestdata/cases", "-w", fmt.Sprint("-O", seed%2)}}, source)
			buildHost(t, target, source).check(t, image)
			if t.Failed() {
				return
			}
		}
	})
}
