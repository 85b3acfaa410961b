package test

import (
	"encoding/json"
	"math/cmplx"
	"path/filepath"
	"strings"
	"testing"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func TestGSLComplexNumbers(t *testing.T) {
	type gslComplex struct{ Dat [2]float64 }
	testenv.Library(t, "libgsl.so")
	l := newLoader(t, tenon.WithLibraries("gslcblas", "gsl"))
	rect := imported[func(x, y float64) gslComplex](t, l, "gsl_complex_rect", tenon.Short)
	multiply := imported[func(a, b gslComplex) gslComplex](t, l, "gsl_complex_mul")
	equal(t, multiply(rect(1, 2), rect(3, 4)), gslComplex{[2]float64{-5, 10}})
	equal(t, imported[func(gslComplex) float64](t, l, "gsl_complex_abs")(rect(3, 4)), 5)
	power := imported[func(a, b complex128) complex128](t, l, "gsl_complex_pow", tenon.Short)
	if got, want := power(1+2i, 0.5-1i), cmplx.Pow(1+2i, 0.5-1i); cmplx.Abs(got-want) > 1e-12 {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTreeSitterNodes(t *testing.T) {
	type (
		node struct {
			Context  [4]uint32
			ID, Tree uintptr
		}
		position struct{ Row, Column uint32 }
	)
	library := testenv.Library(t, "libtree-sitter.a")
	var grammar struct{ Dir string }
	download := testenv.Try(t, "go", "-C", t.TempDir(), "mod", "download", "-json",
		"github.com/tree-sitter/tree-sitter-json@v0.21.0")
	if json.Unmarshal([]byte(download.Stdout), &grammar) != nil || grammar.Dir == "" {
		testenv.Missing(t, "tree-sitter's grammar for JSON: "+download.Stdout+download.Stderr)
	}
	source := filepath.Join(grammar.Dir, "src")
	parser := testenv.Compile(t, "gcc -I"+source, "parser.c", string(testenv.Read(t, source+"/parser.c")))
	l := newLoader(t)
	must.Get(l.Load(library))
	must.Get(l.Load(parser))

	p := imported[func() uintptr](t, l, "ts_parser_new")()
	defer imported[func(uintptr)](t, l, "ts_parser_delete")(p)
	language := imported[func() uintptr](t, l, "tree_sitter_json")()
	equal(t, imported[func(_, _ uintptr) bool](t, l, "ts_parser_set_language")(p, language), true)
	const text = "[1,\n  {\"a\": null}]"
	parse := imported[func(_, _ uintptr, _ string, _ uint32) uintptr](t, l, "ts_parser_parse_string")
	tree := parse(p, 0, text, uint32(len(text)))
	defer imported[func(uintptr)](t, l, "ts_tree_delete")(tree)

	count := imported[func(node) uint32](t, l, "ts_node_named_child_count")
	child := imported[func(node, uint32) node](t, l, "ts_node_named_child", tenon.Short)
	kind := imported[func(node) string](t, l, "ts_node_type")
	var kinds []string
	var walk func(node)
	walk = func(n node) {
		kinds = append(kinds, kind(n))
		for i := range count(n) {
			walk(child(n, i))
		}
	}
	root := imported[func(uintptr) node](t, l, "ts_tree_root_node")(tree)
	walk(root)
	equal(t, strings.Join(kinds, " "), "document array number object pair string string_content null")
	at := imported[func(node, position, position) node](t, l, "ts_node_named_descendant_for_point_range")
	null := at(root, position{1, 9}, position{1, 10})
	equal(t, kind(null), "null")
	equal(t, imported[func(node) position](t, l, "ts_node_start_point")(null), position{1, 8})
}
