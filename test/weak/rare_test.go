//go:build linux

package weak

import (
	"testing"

	"tenon/internal/testsystem"
)

// Orders of events that random sequences seldom reach. Each starts with a driver built for A and carried to B.
func TestRareSequences(t *testing.T) {
	loseA := onKernel(removeImage, kernelA)
	for name, events := range map[string][]event{
		"carried on to a third kernel": {loseA, onKernel(installImage, kernelD), onKernel(removeImage, kernelB)},
		"upgraded with no headers": {
			loseA, onKernel(removeHeaders, kernelA), onDriver(installDriver, plain, 2),
		},
		"removed and built again": {onDriver(dkmsRemove, plain, 1), {dkmsInstall, plain, 1, kernelA}, loseA},
		"first kernel comes back": {loseA, onKernel(installImage, kernelA), onKernel(removeImage, kernelB)},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t, testsystem.NoInitramfs)
			tr.startOnA(plain)
			tr.play(onKernel(installImage, kernelB))
			tr.play(events...)
		})
	}
}

// DKMS 3.0 calls nothing when it forgets a driver that it has no build of.
func TestDriverWithoutBuildsGoesAtTheNextUpdate(t *testing.T) {
	tr := newTrial(t, testsystem.NoInitramfs)
	tr.startOnA(plain)
	tr.play(onKernel(installImage, kernelB), onKernel(removeImage, kernelA), event{dkmsInstall, plain, 1, kernelB})
	tr.play(event{action: update})
	tr.with.Must(onDriver(dkmsRemove, plain, 1).script(t, tr.with))
	if observe(tr.with).picked[slot{plain, kernelB}].outOfTree() {
		tr.expectStatus(1)
	}
	delete(tr.versions, plain)
	tr.play(event{action: update})
	tr.expect(plain, kernelB, build{})
}

// APT takes a package of modules away with the kernel that it depends on, and before it.
func TestWithAPT(t *testing.T) {
	t.Parallel()
	s := testsystem.New(t, testsystem.NoInitramfs, "apt")
	turnOn(t, s)
	modules := prebuiltPackage(t, build{1, kernelA})
	modules.Depends = "linux-image-" + kernelA
	expect := func(command string, want build) {
		t.Helper()
		s.Must("apt-get -y -o APT::Sandbox::User=root " + command)
		if got := observe(s).picked[slot{prebuilt, kernelB}]; got != want {
			t.Fatalf("after %s, B has %s, want %s", command, got, want)
		}
		s.Must("tenon kmod status")
	}
	expect("install "+s.Add(imagePackage(t, kernelA))+" "+s.Add(imagePackage(t, kernelB)), build{})
	expect("install "+s.Add(modules), build{1, kernelA})
	expect("remove "+prebuilt, build{})
	expect("install "+s.Add(modules), build{1, kernelA})
	expect("purge linux-image-"+kernelA, build{1, kernelA})
}
