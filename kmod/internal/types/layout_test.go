package types

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tenon/internal/object"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

// compile returns the BTF that clang gives some declarations.
func compile(t testing.TB, source string) []byte {
	t.Helper()
	path := testenv.Compile(t, "clang-19 -g --target=bpf", "types.c", source)
	file := must.Get(object.Parse(path, testenv.Read(t, path)))
	return file.Bytes(file.Section(".BTF"))
}

func moves(before, after *Set, name string) []Move {
	layout := Whole(before.Own()[name][0], "")
	return layout.Moves(after.Own()[name])
}

func TestWhatCountsAsMoved(t *testing.T) {
	for _, c := range []struct{ name, before, after, want string }{
		{"struct s", "char a; long b;", "char a, hole; long b;", ""},
		{"struct s", "int a, b;", "int a, renamed;", ""},
		{"struct s", "int a; union { int b; };", "int a, b;", ""},
		{"struct s", "int a, b;", "int b, a;", "a (0 -> 4) and b (4 -> 0)"},
		{"struct s", "short a; int b;", "int a, b;", "a (size 2 -> 4)"},
		{"struct s", "short a, b; int c;", "short a; int c;", "b (gone)"},
		{"struct s", "int a;", "int a, b;", "its size (4 -> 8)"},
		{"struct s", "int a:1, b:1;", "int a:1, new:2, b:1;", "b (0:1 -> 0:3)"},
		{"struct s", "struct { int a, b; };", "struct { int b, a; };", "a (0 -> 4) and b (4 -> 0)"},
		{"enum s", "A, B", "A, B, C", ""},
		{"enum s", "A, COUNT", "A, B, COUNT", "COUNT (1 -> 2)"},
	} {
		load := func(body string) *Set { return must.Get(Load(compile(t, c.name+"{"+body+"} v;"), "", nil)) }
		if got := List(moves(load(c.before), load(c.after), c.name), 3); got != c.want {
			t.Errorf("%s to %s: got %q, want %q", c.before, c.after, got, c.want)
		}
	}
}

// A member is put into each of many random structs. The compiler then confirms every offset.
func TestMovesAgreeWithOffsetof(t *testing.T) {
	const structs, members = 100, 6
	random := rand.New(rand.NewPCG(1, 2))
	kinds := []string{"char", "short", "int", "long"}
	var before, after strings.Builder
	for i := range structs {
		var fields []string
		for j := range members {
			fields = append(fields, fmt.Sprintf("%s m%d;", kinds[random.IntN(len(kinds))], j))
		}
		fmt.Fprintf(&before, "struct s%d { %s } v%[1]d;\n", i, strings.Join(fields, ""))
		fields = slices.Insert(fields, random.IntN(members), kinds[random.IntN(len(kinds))]+" added;")
		fmt.Fprintf(&after, "struct s%d { %s } v%[1]d;\n", i, strings.Join(fields, ""))
	}
	older := must.Get(Load(compile(t, before.String()), "", nil))
	newer := must.Get(Load(compile(t, after.String()), "", nil))
	claims := strings.NewReplacer("struct s", "struct old", "} v", "} w").Replace(before.String()) + after.String()
	for i := range structs {
		shifts := map[string]int64{}
		for _, m := range moves(older, newer, fmt.Sprint("struct s", i)) {
			shifts[m.Member] = m.New - m.Old
		}
		claims += fmt.Sprintf("_Static_assert(sizeof(struct s%d) - sizeof(struct old%[1]d) == %d);\n", i, shifts[""])
		for j := range members {
			claims += fmt.Sprintf("_Static_assert(__builtin_offsetof(struct s%d, m%d) - "+
				"__builtin_offsetof(struct old%[1]d, m%[2]d) == %d);\n", i, j, shifts[fmt.Sprint("m", j)])
		}
	}
	compile(t, claims)
}

func FuzzBTF(f *testing.F) {
	good := compile(f, `typedef struct { int n:3; } count; enum state { A, B };
		struct s { struct s *next; union { count c[2]; enum state e; }; int (*f)(struct s *); } v;
		int use(struct s *p) { return p->e; }`)
	before := must.Get(Load(good, "", nil))
	f.Add(good)
	f.Fuzz(func(_ *testing.T, data []byte) {
		after, err := Load(data, "", nil)
		if err != nil {
			return
		}
		for name := range after.Own() {
			moves(after, before, name)
		}
		for range after.Prototypes() {
			after.Shapes()
		}
		if use := after.Exported("use"); use != nil {
			graph := Graph{Kernels: [2]*Set{before, after}}
			node := graph.Add("use", before.Exported("use"), use, true)
			graph.Trace()
			node.Cause()
		}
	})
}
