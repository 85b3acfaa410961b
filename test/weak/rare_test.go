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
		"removed when DKMS has no build": {
			loseA, {dkmsInstall, plain, 1, kernelB}, onDriver(dkmsRemove, plain, 1),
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
