package cabi

import (
	"slices"
	"testing"
)

// The tests of flat and of calls check the rest against compilers. These cases, from the
// ABIs' documents, are those that neither has a use for.
func TestAggregates(t *testing.T) {
	three := Array(Scalar(8, false), 3)
	for name, c := range map[string]struct {
		convention       *Convention
		result, argument Piece
	}{
		"System V": {SystemV, Piece{Class: Integer, Size: 8}, Piece{Class: Stack, Size: 24}},
		"Win64":    {Win64, Piece{Class: Integer, Size: 8}, Piece{Class: Integer, At: 1, Size: 8, Indirect: true}},
		"AAPCS64":  {AAPCS64, Piece{Class: ResultAddress, Size: 8}, Piece{Class: Integer, Size: 8, Indirect: true}},
		"i386":     {I386, Piece{Class: Stack, Size: 4}, Piece{Class: Stack, At: 4, Size: 24}},
		"o32":      {O32, Piece{Class: Stack, Size: 4}, Piece{Class: Stack, At: 8, Size: 24}},
	} {
		call := Call{Convention: c.convention}
		if got, ok := call.PassResult(three); !ok || got != c.result {
			t.Errorf("%s: the result's address is at %+v, want %+v", name, got, c.result)
		}
		if got := call.Pass(nil, three); !slices.Equal(got, []Piece{c.argument}) {
			t.Errorf("%s: the argument is at %+v, want %+v", name, got, c.argument)
		}
	}
}
