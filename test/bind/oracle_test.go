//go:build linux && amd64

package bind

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"math"
	"regexp"
	"strings"

	"tenon/internal/testenv/must"
)

const printers = `
#include <stddef.h>
int printf(const char *, ...);
static void tenon_signed(long long v, size_t size) { printf("%lld\n", v); }
static void tenon_unsigned(unsigned long long v, size_t size) { printf("%llu\n", v); }
static void tenon_pointer(const void *v, size_t size) { printf("%lu\n", (unsigned long)v); }
static void tenon_float(double v, size_t size) { printf("%lu\n", (union { double d; unsigned long u; }){v}.u); }
static void tenon_text(const char *v, size_t size) { while (--size) printf("%02x", *v++ & 255); printf("\n"); }
#define TENON_SHOW(x) printf("%s ", #x), _Generic((x), float: tenon_float, double: tenon_float, \
	unsigned long: tenon_unsigned, unsigned long long: tenon_unsigned, default: __builtin_choose_expr( \
	__builtin_classify_type(x) == 5, tenon_pointer, tenon_signed))(x, sizeof(x));
#define TENON_TEXT(x) printf("%s ", #x), tenon_text(x, sizeof(x));
`

var layoutCheck = regexp.MustCompile(`zero\[unsafe\.\w+\(.*\)-(\d+)\] +// (.*)`)

// compareWithC has a C program print each constant of a generated file, and each size and offset
// that it holds Go's compiler to. It returns how many of each there are.
func (m module) compareWithC(source string, headers []string, flags ...string) (constants, layouts int) {
	m.Helper()
	var includes, statements strings.Builder
	var want []string
	for _, header := range headers {
		fmt.Fprintf(&includes, "#include <%s>\n", header)
	}
	dir := m.TempDir()
	compiler := append(strings.Fields(m.machine.Compiler("gcc")), append(flags, "-w", "-O2", "-I.", dir+"/print.c")...)
	module{m.T, dir, m.machine}.write("print.c", includes.String())
	words := map[string]bool{}
	expanded := m.run(compiler[0], append(compiler[1:], "-E", "-dD")...)
	for _, word := range regexp.MustCompile(`\w+`).FindAllString(expanded, -1) {
		words[word] = true
	}
	for name, value := range constantsOf(source) {
		for _, other := range []string{strings.ToLower(name[:1]) + name[1:], strings.TrimPrefix(name, "X")} {
			if !words[name] && words[other] {
				name = other
			}
		}
		show, printed := "TENON_SHOW", value.ExactString()
		switch value.Kind() {
		case constant.String:
			show, printed = "TENON_TEXT", fmt.Sprintf("%x", constant.StringVal(value))
		case constant.Float:
			f, _ := constant.Float64Val(value)
			printed = fmt.Sprint(math.Float64bits(f))
		case constant.Bool:
			printed = map[string]string{"false": "0", "true": "1"}[printed]
		}
		fmt.Fprintf(&statements, "%s(%s)\n", show, name)
		want = append(want, name+" "+printed)
		constants++
	}
	for _, check := range layoutCheck.FindAllStringSubmatch(source, -1) {
		member := strings.TrimSuffix(check[2][strings.LastIndex(check[2], " ")+1:], ")")
		if check[2][0] == 'o' {
			fmt.Fprintf(&statements, "#undef %s\n", member)
		}
		fmt.Fprintf(&statements, "printf(\"%s %%zu\\n\", %[1]s);\n", check[2])
		want = append(want, check[2]+" "+check[1])
		layouts++
	}
	module{m.T, dir, m.machine}.write("print.c",
		includes.String()+printers+"__attribute__((optimize(0))) int main(void) {\n"+statements.String()+"}\n")
	m.run(compiler[0], append(compiler[1:], "-o", dir+"/print")...)
	got := strings.Split(m.machine.Try(m.T, dir+"/print").Stdout, "\n")
	if len(got) != len(want)+1 {
		m.Fatalf("C printed %d lines, expected %d", len(got)-1, len(want))
	}
	for i := range want {
		if got[i] != want[i] {
			m.Errorf("C has %s, and Go has %s", got[i], want[i])
		}
	}
	return constants, layouts
}

func constantsOf(source string) map[string]constant.Value {
	values, files := map[string]constant.Value{}, token.NewFileSet()
	for _, d := range must.Get(parser.ParseFile(files, "", source, parser.SkipObjectResolution)).Decls {
		group, ok := d.(*ast.GenDecl)
		if !ok || group.Tok != token.CONST {
			continue
		}
		for _, spec := range group.Specs {
			if c := spec.(*ast.ValueSpec); c.Names[0].Name != "_" {
				values[c.Names[0].Name] = must.Get(types.Eval(files, nil, 0, types.ExprString(c.Values[0]))).Value
			}
		}
	}
	return values
}
