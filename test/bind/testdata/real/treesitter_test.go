package user

import (
	"runtime"
	"testing"
	"unsafe"

	"tenon/bindrt"
	ts "user/treesitter"
)

// The grammar is "list: word+", in the tables that tree-sitter's generator would write as C.
const end, word, list, repeat = 0, 1, 2, 3

func lex(lexer *ts.TSLexer, _ ts.TSStateId) bool {
	advance := lexer.Advance.Go()
	for lexer.Lookahead == ' ' {
		advance(lexer, true)
	}
	for lexer.ResultSymbol = end; lexer.Lookahead > ' '; lexer.ResultSymbol = word {
		advance(lexer, false)
	}
	lexer.MarkEnd.Go()(lexer)
	return true
}

func language() *ts.TSLanguage {
	actions := make([]ts.TSParseActionEntry, 1)
	action := func(kind byte, set func(*ts.TSParseAction)) uint16 {
		var head, body ts.TSParseActionEntry
		head.Entry().Count, head.Entry().Reusable = 1, true
		set(body.Action())
		*body.Action().Type() = kind
		actions = append(actions, head, body)
		return uint16(len(actions) - 2)
	}
	shift := func(state ts.TSStateId) uint16 {
		return action(ts.TSParseActionTypeShift, func(a *ts.TSParseAction) { a.Shift().State = state })
	}
	reduce := func(symbol ts.TSSymbol, children byte) uint16 {
		return action(ts.TSParseActionTypeReduce, func(a *ts.TSParseAction) {
			a.Reduce().Symbol, a.Reduce().ChildCount = symbol, children
		})
	}
	nothing := func(*ts.TSParseAction) {}
	table := [][4]uint16{
		{action(ts.TSParseActionTypeRecover, nothing), action(ts.TSParseActionTypeRecover, nothing)},
		{word: shift(2), list: 5, repeat: 3},
		{reduce(repeat, 1), reduce(repeat, 1)},
		{reduce(list, 1), shift(4)},
		{reduce(repeat, 2), reduce(repeat, 2)},
		{action(ts.TSParseActionTypeAccept, nothing)},
	}
	named := ts.TSSymbolMetadata{Visible: true, Named: true}
	names := []*byte{bindrt.CString("end"), bindrt.CString("word"), bindrt.CString("list"), bindrt.CString("repeat")}
	return &ts.TSLanguage{
		Version: ts.TREE_SITTER_MIN_COMPATIBLE_LANGUAGE_VERSION, SymbolCount: 4, TokenCount: 2,
		StateCount: 6, LargeStateCount: 6, ProductionIdCount: 1, MaxAliasSequenceLength: 2,
		ParseTable: &table[0][0], ParseActions: &actions[0], SymbolNames: &names[0],
		SymbolMetadata:  &[]ts.TSSymbolMetadata{word: named, list: named, repeat: {}}[0],
		PublicSymbolMap: &[]ts.TSSymbol{end, word, list, repeat}[0],
		AliasMap:        new(uint16), AliasSequences: new(ts.TSSymbol), LexModes: &make([]ts.TSLexMode, 6)[0],
		LexFn: bindrt.NewFunc(lex),
	}
}

func TestTreeSitter(t *testing.T) {
	grammar, parser := language(), ts.TsParserNew()
	defer runtime.KeepAlive(grammar)
	defer ts.TsParserDelete(parser)
	if !ts.TsParserSetLanguage(parser, grammar) {
		t.Fatal("the grammar was refused")
	}
	const source = "mortise  and tenon"
	tree := ts.TsParserParseString(parser, nil, source, uint32(len(source)))
	defer ts.TsTreeDelete(tree)
	root := ts.TsTreeRootNode(tree)
	text := ts.TsNodeString(root)
	defer bindrt.Free(unsafe.Pointer(text))
	if got := bindrt.GoString(text); got != "(list (word) (word) (word))" {
		t.Fatalf("got %s", got)
	}
	node := ts.TsNodeDescendantForPointRange(root, ts.TSPoint{Column: 10}, ts.TSPoint{Column: 11})
	got := source[ts.TsNodeStartByte(node):ts.TsNodeEndPoint(node).Column]
	if got != "and" || !ts.TsNodeEq(node, ts.TsNodeChild(root, 1)) {
		t.Errorf("got %q", got)
	}
}
