//go:build linux

package weak

import (
	"fmt"
	"strings"
	"testing"

	"tenon/internal/testsystem"
)

// startOnA installs kernel A, and has DKMS build a driver for it.
func (tr *trial) startOnA(driver string) {
	tr.t.Helper()
	tr.play(onKernel(installImage, kernelA), onKernel(installHeaders, kernelA), onDriver(installDriver, driver, 1))
	tr.expect(driver, kernelA, build{1, kernelA})
}

func TestLateHeadersGiveARealBuild(t *testing.T) {
	tr := newTrial(t, testsystem.NoInitramfs)
	tr.startOnA(plain)
	tr.play(onKernel(installImage, kernelB))
	tr.expect(plain, kernelB, build{1, kernelA})
	tr.play(onKernel(installHeaders, kernelB), onKernel(removeImage, kernelA))
	tr.expect(plain, kernelB, build{1, kernelB})
}

func TestDriverIsBuiltForEachKernelWithHeaders(t *testing.T) {
	tr := newTrial(t, testsystem.NoInitramfs)
	tr.play(onKernel(installImage, kernelB), onKernel(installHeaders, kernelB))
	tr.startOnA(plain)
	tr.play(onKernel(removeImage, kernelA))
	tr.expect(plain, kernelB, build{1, kernelB})
}

func TestCarriedDriverOutlivesItsKernelButNotItsPackage(t *testing.T) {
	tr := newTrial(t, testsystem.NoInitramfs)
	tr.startOnA(plain)
	tr.play(onKernel(installImage, kernelB), onKernel(removeImage, kernelA), onKernel(removeHeaders, kernelA))
	tr.expect(plain, kernelB, build{1, kernelA})
	tr.expectStatus(0)
	tr.play(onDriver(removeDriver, plain, 1))
	tr.expect(plain, kernelB, build{})
}

func TestCarriedDriverGoesWithDKMSRemove(t *testing.T) {
	tr := newTrial(t, testsystem.NoInitramfs)
	tr.startOnA(plain)
	tr.play(onKernel(installImage, kernelB), onDriver(dkmsRemove, plain, 1))
	tr.expect(plain, kernelB, build{})
}

func TestCarriedDriverReachesTheInitramfs(t *testing.T) {
	for _, generator := range []testsystem.Generator{testsystem.InitramfsTools, testsystem.Dracut} {
		t.Run(string(generator), func(t *testing.T) {
			tr := newTrial(t, generator, plain)
			// B's initramfs is made before there is anything to carry.
			tr.play(onKernel(installImage, kernelB))
			tr.startOnA(plain)
			tr.play(event{action: update})
			if got := tr.now.early[slot{plain, kernelB}]; got != (build{1, kernelA}) {
				tr.fail("the initramfs of B has " + got.String())
			}
		})
	}
}

func TestDriverThatLosesToAnInTreeModuleIsReported(t *testing.T) {
	tr := newTrial(t, testsystem.NoInitramfs)
	tr.startOnA(dummy)
	tr.play(onKernel(installImage, kernelB))
	tr.expect(dummy, kernelB, build{inTree, kernelB})
	if out := tr.expectStatus(1); !strings.Contains(out, "shadowed") {
		tr.fail("kmod status does not say shadowed:\n" + out)
	}
}

func TestKernelWithOnlyHeadersDoesNotCount(t *testing.T) {
	tr := newTrial(t, testsystem.NoInitramfs)
	tr.startOnA(picky)
	tr.play(onKernel(installHeaders, kernelC), onKernel(installImage, kernelC), onKernel(removeImage, kernelA))
	tr.expectStatus(0)
}

func TestFailedBuildFallsBackOnACarriedDriver(t *testing.T) {
	tr := newTrial(t, testsystem.NoInitramfs)
	tr.startOnA(plain)
	tr.play(event{action: breakBuild, driver: plain, kernel: kernelB})
	tr.play(onKernel(installHeaders, kernelB), onKernel(installImage, kernelB))
	tr.expect(plain, kernelB, build{1, kernelA})
}

func TestDriverThatDoesNotFitIsNamedInOneLine(t *testing.T) {
	tr := newTrial(t, testsystem.NoInitramfs)
	tr.startOnA(picky)
	tr.play(onKernel(installImage, kernelC))
	if count := tr.warnings(slot{picky, kernelC}); count != 1 {
		tr.fail(fmt.Sprintf("%d lines name the driver and the kernel, want 1", count))
	}
	tr.expectStatus(1, "--kernel", kernelC)
	tr.expectStatus(0, "--kernel", kernelA)
}

func TestRemovedDriverLeavesTheInitramfs(t *testing.T) {
	tr := newTrial(t, testsystem.InitramfsTools, plain)
	tr.startOnA(plain)
	tr.play(onKernel(installImage, kernelB), onDriver(removeDriver, plain, 1))
	if got := tr.now.early[slot{plain, kernelB}]; got != (build{}) {
		tr.fail("the initramfs of B has " + got.String())
	}
}
