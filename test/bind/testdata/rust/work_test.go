package user

import (
	"testing"

	"user/work"
)

func TestRust(t *testing.T) {
	if got := work.Summarise("a bc a def bc"); got != (work.Summary{Words: 3, Mean: 2}) {
		t.Errorf("got %+v", got)
	}
	if got := work.SurvivesPanics(3); got != 107+7+8+9 {
		t.Errorf("got %d", got)
	}
}
