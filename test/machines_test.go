//go:build linux && amd64 && !race

package test

import (
	"slices"
	"testing"

	"tenon/internal/testenv"
)

// everywhere lists the tests that also run on the other machines, and withLibc those
// that need a C library there.
var (
	everywhere = []string{
		"TestRandomSignaturesCrossBothWays", "TestVariadicValues", "TestIgnoredFloatResults", "TestCallsNestAndUnwind",
		"TestCollectorRunsDuringACall", "TestCompilerHelpers", "TestGoMemorySurvivesACallbackThatMovesTheStack",
		"TestCallbacksConvertTypes", "TestPanicInACallbackReachesTheCaller", "TestVariables",
		"TestFailedLoadChangesNothing", "TestConstructorMayLoad", "TestCallsRaceUnloads",
		"TestERLLifetimes", "TestERLCollisions", "TestERLFailuresAreUndone", "TestPendingReferences", "TestPatchingWhileRunning",
	}
	withLibc = []string{
		"TestCallPassesEveryNumberOfArguments", "TestBindConvertsTypes", "TestCallbackFromAThreadThatCMade",
		"TestIFuncResolverArguments", "TestLookupOrder", "TestUnload", "TestErrno",
	}
	withCxx = []string{"TestThreadLocalModels", "TestExceptionsBetweenModules", "TestThreadLocalDestructors", "TestStaticTLSRunsOut"}
)

func TestOtherMachines(t *testing.T) {
	for _, port := range []struct {
		name    string
		machine testenv.Machine
		cgo     bool
		more    []string
	}{
		{"arm64", testenv.ARM64, false, slices.Concat(withLibc, withCxx, []string{"TestTypedCallsDoNotAllocate"})},
		{"arm64-cgo", testenv.ARM64, true, withLibc},
		{"386", testenv.I386, false, append(withLibc, "TestBundle", "TestThreadLocalModels")},
		{"386-cgo", testenv.I386, true, withLibc},
		{"mipsle", testenv.MIPSLE, false, nil},
	} {
		t.Run(port.name, func(t *testing.T) {
			port.machine.RunTests(t, "./test", port.cgo, slices.Concat(everywhere, port.more)...)
		})
	}
}
