//go:build linux && amd64 && !race

package test

import (
	"cmp"
	"go/build"
	"os"
	"slices"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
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
		"TestRandomStructsCrossBothWays", "TestCallsByAddressKeepTheModule", "TestNestedCallsKeepTheModule",
		"TestFreeCallback", "TestLargeStructs", "TestStructResultSurvivesACallbackThatMovesTheStack",
		"TestUnloadOutlastsAShortCall", "TestEveryKindOfCallRacesUnloads",
	}
	withLibc = []string{
		"TestCallPassesEveryNumberOfArguments", "TestBindConvertsTypes", "TestCallbackFromAThreadThatCMade",
		"TestValuesThatCWouldMisread", "TestStaticStorageIsReused", "TestUnloadWhenIdle",
		"TestIFuncResolverArguments", "TestLookupOrder", "TestUnload", "TestErrno",
		"TestLoaderBindsWhatAModuleCouldImport", "TestErrorResultIsErrno", "TestFunctionsAsArguments",
		"TestStringsAndBuffers", "TestThreadsOfCStayBound",
	}
	// direct lists those that need the paths in assembly.
	direct = []string{
		"TestTypedCallsDoNotAllocate", "TestNewKindsOfCallDoNotAllocate", "TestShortCallsCannotCallBack",
		"TestProfilesNameCFunctions", "TestCollectorStopsALoopOfShortCalls",
	}
	withCxx = []string{"TestThreadLocalModels", "TestExceptionsBetweenModules", "TestThreadLocalDestructors", "TestStaticTLSRunsOut"}
)

// fewerSignatures keeps the further runs of that test short, unless a number has been asked for.
func fewerSignatures(t *testing.T) {
	t.Setenv(signatureCount, cmp.Or(os.Getenv(signatureCount), "100"))
}

func TestOtherMachines(t *testing.T) {
	for _, port := range []struct {
		name    string
		machine testenv.Machine
		cgo     bool
		more    []string
	}{
		{"arm64", testenv.ARM64, false, slices.Concat(withLibc, withCxx, direct)},
		{"arm64-cgo", testenv.ARM64, true, slices.Concat(withLibc, direct)},
		{"386", testenv.I386, false, append(withLibc, "TestBundle", "TestThreadLocalModels")},
		{"386-cgo", testenv.I386, true, withLibc},
		{"mipsle", testenv.MIPSLE, false, nil},
	} {
		t.Run(port.name, func(t *testing.T) {
			fewerSignatures(t)
			port.machine.RunTests(t, "./test", port.cgo, slices.Concat(everywhere, port.more)...)
		})
	}
}

func TestFixedThunksOnOtherMachines(t *testing.T) {
	for _, machine := range []testenv.Machine{testenv.ARM64, testenv.I386} {
		machine.RunTests(t, "./internal/native/ccall", false, "TestEveryFixedThunkLeadsToItsHandler")
	}
}

func TestCallsThroughReflect(t *testing.T) {
	t.Setenv("GOFLAGS", "-tags=tenon_reflect")
	fewerSignatures(t)
	testenv.AMD64.RunTests(t, "./test", false, slices.Concat(everywhere, withLibc)...)
}

// The calls must hold up whatever the runtime is doing. Each run is a new process.
func TestCallsUnderStress(t *testing.T) {
	fewerSignatures(t)
	names := strings.Join(callTests, "|")
	for name, build := range map[string][]string{
		"plain":       {"CGO_ENABLED=0", "go", "test"},
		"unoptimised": {"CGO_ENABLED=1", "go", "test", "-gcflags=all=-N -l"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			testenv.Run(t, "env", append(build, "-c", "-vet=off", "-o", dir+"/test", ".")...)
			testenv.Run(t, "env", "GOGC=1", dir+"/test", "-test.run=^("+names+")$", "-collect",
				"-test.cpuprofile="+dir+"/profile", "-test.trace="+dir+"/trace")
		})
	}
}

var callTests = []string{
	"TestRandomStructsCrossBothWays", "TestCallsNestAndUnwind", "TestCollectorRunsDuringACall", "TestVariadicValues",
	"TestGoMemorySurvivesACallbackThatMovesTheStack", "TestStructResultSurvivesACallbackThatMovesTheStack",
	"TestErrorResultIsErrno", "TestEveryKindOfCallRacesUnloads", "TestUnloadOutlastsAShortCall", "TestLargeStructs",
	"TestThreadsOfCStayBound", "TestPanicInACallbackReachesTheCaller", "TestArgumentsOutliveCollections",
	"TestShortCallsCannotCallBack",
}

func TestUntriedGoForgesNoClosures(t *testing.T) {
	for _, goarch := range []string{"amd64", "arm64"} {
		files := func(change func(*build.Context)) []string {
			c := build.Default
			c.GOARCH = goarch
			change(&c)
			low := must.Get(c.ImportDir("../internal/native/ccall", 0))
			typed := must.Get(c.ImportDir("../internal/native/gofunc", 0))
			return slices.Concat(low.GoFiles, low.SFiles, typed.GoFiles, typed.SFiles)
		}
		const next = "go1.28" // the first that has not been tried
		untried := files(func(c *build.Context) { c.ReleaseTags = slices.Concat(c.ReleaseTags, []string{next}) })
		tested := files(func(c *build.Context) { c.BuildTags = []string{"tenon_reflect"} })
		if slices.Contains(untried, "direct.go") || !slices.Equal(untried, tested) {
			t.Errorf("%s on %s builds %v, and the fallback that is tested %v", next, goarch, untried, tested)
		}
	}
}
