package test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

var signatureSeed = flag.Uint64("signature-seed", 1, "the seed of the random signatures")

// signatureCount names the variable that says how many there are for each compiler. Unlike a flag,
// it reaches the tests of other machines.
const signatureCount = "TENON_TEST_SIGNATURES"

// A shape is a type of both languages.
type shape struct {
	c, suffix string // around a declared name
	goType    reflect.Type
}

var leafShapes = []shape{
	{"_Bool", "", reflect.TypeFor[bool]()}, {"signed char", "", reflect.TypeFor[int8]()},
	{"unsigned char", "", reflect.TypeFor[uint8]()}, {"short", "", reflect.TypeFor[int16]()},
	{"unsigned short", "", reflect.TypeFor[uint16]()}, {"int", "", reflect.TypeFor[int32]()},
	{"unsigned", "", reflect.TypeFor[uint32]()}, {"long long", "", reflect.TypeFor[int64]()},
	{"long", "", reflect.TypeFor[int]()}, {"int *", "", reflect.TypeFor[*int32]()},
	// The floats come last.
	{"float", "", reflect.TypeFor[float32]()}, {"float _Complex", "", reflect.TypeFor[complex64]()},
	{"double", "", reflect.TypeFor[float64]()}, {"double _Complex", "", reflect.TypeFor[complex128]()},
}

// A sample is one value of a shape. In C it is vN, and isN(x) compares another with it.
type sample struct {
	shape
	number int
	value  reflect.Value
}

type generator struct {
	*rand.Rand
	source  strings.Builder
	structs int
}

// newShape draws its leaves from a few, so that small structs and those of floats alone are common.
func (g *generator) newShape(leaves []shape, depth int) shape {
	var members []string
	var fields []reflect.StructField
	for i := range 1 + g.IntN(1+g.IntN(6)) {
		s := leaves[g.IntN(len(leaves))]
		if depth < 2 && g.IntN(5) == 0 {
			s = g.newShape(leaves, depth+1)
		}
		for g.IntN(5) == 0 && s.goType.Size() < 64 {
			n := 1 + g.IntN(4)
			s.suffix, s.goType = fmt.Sprintf("[%d]%s", n, s.suffix), reflect.ArrayOf(n, s.goType)
		}
		members = append(members, fmt.Sprintf("%s F%d%s;", s.c, i, s.suffix))
		fields = append(fields, reflect.StructField{Name: fmt.Sprint("F", i), Type: s.goType})
	}
	g.structs++
	fmt.Fprintf(&g.source, "struct s%d { %s };\n", g.structs, strings.Join(members, " "))
	return shape{fmt.Sprint("struct s", g.structs), "", reflect.StructOf(fields)}
}

var pointedTo [4]int32

// fill gives v a random value, and returns C's initialiser for it and its test of path.
func (g *generator) fill(v reflect.Value, path string) (initialiser, test string) {
	var parts, tests []string
	switch n := g.Uint64(); {
	case v.Kind() == reflect.Struct:
		for field, part := range v.Fields() {
			initialiser, test = g.fill(part, path+"."+field.Name)
			parts = append(parts, initialiser)
			tests = append(tests, test)
		}
	case v.Kind() == reflect.Array:
		for i := range v.Len() {
			initialiser, test = g.fill(v.Index(i), fmt.Sprintf("%s[%d]", path, i))
			parts = append(parts, initialiser)
			tests = append(tests, test)
		}
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.ValueOf(&pointedTo[n%4]))
		initialiser = fmt.Sprintf("(int *)%p", v.Interface())
	case v.Kind() == reflect.Bool:
		v.SetBool(n%2 == 1)
		initialiser = fmt.Sprint(n % 2)
	case v.CanInt():
		v.SetInt(int64(n))
		initialiser = fmt.Sprint(v.Int(), "LL")
	case v.CanUint():
		v.SetUint(n)
		initialiser = fmt.Sprint(v.Uint(), "ULL")
	case v.CanFloat():
		v.SetFloat(g.NormFloat64())
		initialiser = fmt.Sprintf("%x", v.Float())
	default:
		v.SetComplex(complex(g.NormFloat64(), g.NormFloat64()))
		initialiser = fmt.Sprintf("(%x + %xi)", real(v.Complex()), imag(v.Complex()))
	}
	if parts != nil {
		return "{" + strings.Join(parts, ", ") + "}", strings.Join(tests, " && ")
	}
	return initialiser, path + " == " + initialiser
}

func (g *generator) newSamples() (samples []sample) {
	shapes := slices.Repeat(leafShapes, 12)
	for range 200 {
		floats := leafShapes[len(leafShapes)-4:]
		sets := [][]shape{leafShapes, leafShapes, leafShapes[:7], floats[:1], floats[:2], floats[2:], floats}
		shapes = append(shapes, g.newShape(sets[g.IntN(len(sets))], 0))
	}
	for i, s := range shapes {
		value := reflect.New(s.goType).Elem()
		initialiser, test := g.fill(value, "(*x)")
		fmt.Fprintf(&g.source, "typedef %[1]s t%[2]d; t%[2]d v%[2]d = %[3]s;\n", s.c, i, initialiser)
		if s.goType.Kind() == reflect.Struct {
			fmt.Fprintf(&g.source, "__attribute__((noinline)) int same%[1]d(t%[1]d *x) { return %[2]s; }\n", i, test)
			fmt.Fprintf(&g.source, "#define is%[1]d(a) same%[1]d(&a)\n", i)
		} else { // in its register, where clang relies on the extension of a narrow one
			fmt.Fprintf(&g.source, "#define is%d(a) (%s)\n", i, strings.Replace(test, "(*x)", "a", 1))
		}
		samples = append(samples, sample{s, i, value})
	}
	return samples
}

// A signature has two C functions. cN checks its arguments and returns the result. backN calls
// its argument with them, and checks the result.
type signature struct {
	args   []sample
	result sample
}

func (g *generator) newSignature(n int, samples []sample) (s signature) {
	if n%3 == 0 { // scalars alone take other paths
		samples = samples[:len(leafShapes)*12]
	}
	var parameters, values []string
	tests := []string{"1"}
	for i := range g.IntN(2 + g.IntN(24)) {
		a := samples[g.IntN(len(samples))]
		s.args = append(s.args, a)
		parameters = append(parameters, fmt.Sprintf("t%d a%d", a.number, i))
		values = append(values, fmt.Sprint("v", a.number))
		tests = append(tests, fmt.Sprintf("is%d(a%d)", a.number, i))
	}
	if parameters == nil {
		parameters = []string{"void"}
	}
	s.result = samples[g.IntN(len(samples))]
	for runtime.GOARCH == "mipsle" && s.result.value.CanComplex() {
		s.result = samples[g.IntN(len(samples))]
	}
	fmt.Fprintf(&g.source, "t%[1]d c%[2]d(%[3]s) { right += %[4]s; return v%[1]d; }\n"+
		"int back%[2]d(t%[1]d (*f)(%[3]s)) { t%[1]d r = f(%[5]s); return is%[1]d(r); }\n",
		s.result.number, n, strings.Join(parameters, ", "), strings.Join(tests, " && "), strings.Join(values, ", "))
	return s
}

func compilersForSignatures() []string {
	target := map[string]string{"amd64": "x86_64", "arm64": "aarch64", "386": "i686"}[runtime.GOARCH]
	if target == "" {
		return []string{"gcc"}
	}
	return []string{"gcc", "clang-19 --target=" + target + "-linux-gnu"}
}

// With -g, each Bind also shows that the check refuses nothing that is right.
func TestRandomStructsCrossBothWays(t *testing.T) {
	count := must.Get(strconv.Atoi(cmp.Or(os.Getenv(signatureCount), "1000")))
	if testing.Short() {
		count /= 5
	}
	for i, compiler := range compilersForSignatures() {
		g := &generator{Rand: rand.New(rand.NewPCG(*signatureSeed, uint64(i)))}
		g.source.WriteString("int right;\n")
		samples, all := g.newSamples(), make([]signature, count)
		for n := range all {
			all[n] = g.newSignature(n, samples)
		}
		file := testenv.Compile(t, compiler+" -O1 -g -w", "random.c", g.source.String())
		m := must.Get(newLoader(t, strictLogger(t)).Load(file))
		for n, s := range all {
			s.checkCalls(t, m, fmt.Sprint("c", n))
			s.checkCallback(t, m, fmt.Sprint("back", n))
		}
	}
}

func (s signature) goType(more ...reflect.Type) reflect.Type {
	var ins []reflect.Type
	for _, a := range s.args {
		ins = append(ins, a.goType)
	}
	return reflect.FuncOf(ins, append([]reflect.Type{s.result.goType}, more...), false)
}

func (s signature) checkCalls(t *testing.T, m *tenon.Module, name string) {
	right := must.Get(tenon.Var[int32](m, "right"))
	var args []reflect.Value
	for _, a := range s.args {
		args = append(args, a.value)
	}
	for _, goType := range []reflect.Type{s.goType(), s.goType(reflect.TypeFor[error]())} {
		for _, opts := range [][]tenon.BindOption{nil, {tenon.Short}} {
			f := reflect.New(goType)
			must.Do(m.Bind(name, f.Interface(), opts...))
			*right = 0
			got := f.Elem().Call(args)
			if *right != 1 || !got[0].Equal(s.result.value) || len(got) > 1 && !got[1].IsNil() {
				t.Fatalf("%s as %v %v: %d for the arguments; got %v, want %v",
					name, goType, opts, *right, got, s.result.value)
			}
		}
	}
	other := reflect.New(reflect.FuncOf(slices.Collect(s.goType().Ins()), []reflect.Type{
		reflect.TypeFor[struct{ A, B, C int16 }](),
	}, false))
	if s.result.goType.Size() != 6 {
		fails(t, m.Bind(name, other.Interface()), tenon.ErrSignature, "the result is")
	}
}

func (s signature) checkCallback(t *testing.T, m *tenon.Module, name string) {
	callback := reflect.MakeFunc(s.goType(), func(got []reflect.Value) []reflect.Value {
		for i, a := range s.args {
			if !got[i].Equal(a.value) {
				t.Errorf("%s, %v: argument %d is %v, want %v", name, s.goType(), i, got[i], a.value)
			}
		}
		return []reflect.Value{s.result.value}
	})
	back := reflect.New(reflect.FuncOf([]reflect.Type{s.goType()}, []reflect.Type{reflect.TypeFor[int32]()}, false))
	must.Do(m.Bind(name, back.Interface()))
	if back.Elem().Call([]reflect.Value{callback})[0].Int() != 1 {
		t.Fatalf("%s, %v: C got a wrong result", name, s.goType())
	}
}
