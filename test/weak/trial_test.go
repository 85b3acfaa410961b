//go:build linux

package weak

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testsystem"
)

// A trial plays the same events on a system with tenon and on one without, and checks each.
type trial struct {
	t             *testing.T
	with, without *testsystem.System
	// early lists the drivers that the configuration puts into the initramfs.
	early   []string
	history []string
	// versions has each driver's version, unless the driver was removed on purpose.
	versions map[string]int

	// What the last event printed and left, with tenon.
	outcome     testenv.Outcome
	before, now view
	// baseline is what it left without tenon.
	baseline view
}

func newTrial(t *testing.T, generator testsystem.Generator, early ...string) *trial {
	t.Parallel()
	tr := &trial{t: t, versions: map[string]int{}}
	tr.with = testsystem.New(t, generator)
	// Nothing is compared with the other system's initramfs, so it saves the time.
	tr.without = testsystem.New(t, testsystem.NoInitramfs)
	if generator != testsystem.NoInitramfs {
		tr.early = early
		tr.with.ShrinkInitramfs()
		loadEarly(tr.with, generator, early...)
	}
	turnOn(t, tr.with)
	return tr
}

func loadEarly(s *testsystem.System, generator testsystem.Generator, names ...string) {
	if generator == testsystem.Dracut {
		s.Write("/etc/dracut.conf.d/early.conf", "force_drivers+=\" "+strings.Join(names, " ")+" \"\n")
		return
	}
	s.Write("/etc/initramfs-tools/modules", strings.Join(names, "\n")+"\n")
}

// play ends the test at the first event that breaks a rule.
func (tr *trial) play(events ...event) {
	tr.t.Helper()
	for _, e := range events {
		plainOutcome := tr.without.Try(e.script(tr.t, tr.without))
		tr.outcome = tr.with.Try(e.script(tr.t, tr.with))
		tr.history = append(tr.history, fmt.Sprintf("%s (%s)", e, tr.outcome.Status))
		tr.before = tr.now
		tr.now = observe(tr.with)
		tr.baseline = observe(tr.without)
		succeeded := plainOutcome.Status == testenv.Success
		tr.track(e, succeeded)

		var faults []string
		if succeeded && tr.outcome.Status != testenv.Success {
			faults = append(faults, "the command fails only with tenon")
		}
		for _, at := range tr.now.slots() {
			if rule := tr.brokenRule(e, at); rule != "" {
				got := tr.now.picked[at]
				faults = append(faults, fmt.Sprintf("%s on %s is %s: %s", at.driver, at.kernel, got, rule))
			}
		}
		faults = append(faults, tr.checkStatus()...)
		if len(faults) > 0 {
			tr.fail(strings.Join(faults, "\n"))
		}
	}
}

func (tr *trial) track(e event, succeeded bool) {
	switch {
	case e.action == installDriver, e.action == dkmsInstall:
		tr.versions[e.driver] = e.version
	case e.action == removeDriver, e.action == dkmsRemove && succeeded:
		delete(tr.versions, e.driver)
	}
}

// brokenRule returns what is wrong with a driver on a kernel after an event, or "".
func (tr *trial) brokenRule(e event, at slot) string {
	got, baseline, had := tr.now.picked[at], tr.baseline.picked[at], tr.before.picked[at]
	version, wanted := tr.versions[at.driver]
	early := tr.now.early[at]
	source := tr.fittingBuild(at)
	switch {
	case baseline.outOfTree() && got != baseline, baseline != build{} && got == build{}:
		return "without tenon it is " + baseline.String()
	case got.outOfTree() && got.version != version:
		return "that version was removed on purpose"
	case got.outOfTree() && !got.fits(at.driver, at.kernel):
		return "that does not fit"
	case wanted && had.version == version && !got.outOfTree():
		return "it was " + had.String() + ", which nobody removed"
	case got == build{} && source.outOfTree():
		return source.String() + " would fit"
	case e.action == installImage && e.kernel == at.kernel && tr.now.lacks(at) && tr.warnings(at) == 0:
		return "no hook said so"
	case !got.outOfTree() && early.outOfTree() && early.kernel == at.kernel:
		// It would be there without tenon too, and may be all that boots the kernel.
	case e.refreshesInitramfs() && slices.Contains(tr.early, at.driver) && tr.now.stale(at):
		return "the initramfs has " + early.String()
	}
	return ""
}

// fittingBuild returns a build that another kernel uses and that could be carried.
func (tr *trial) fittingBuild(at slot) build {
	for _, kernel := range tr.now.bootable {
		other := tr.now.picked[slot{at.driver, kernel}]
		if other.outOfTree() && other.fits(at.driver, at.kernel) {
			return other
		}
	}
	return build{}
}

// warnings counts tenon's lines about a driver on a kernel in the last event's output.
func (tr *trial) warnings(at slot) int {
	count := 0
	for line := range strings.Lines(tr.outcome.Stderr) {
		named := strings.Contains(moduleName(line), moduleName(at.driver)) && strings.Contains(line, at.kernel)
		if named && strings.HasPrefix(line, "tenon: ") {
			count++
		}
	}
	return count
}

// checkStatus compares the exit status of kmod status with what the other tools say.
func (tr *trial) checkStatus() []string {
	var unready []slot
	for _, at := range tr.now.slots() {
		staleEarly := tr.now.knows(at.driver) && slices.Contains(tr.early, at.driver) && tr.now.stale(at)
		if tr.now.lacks(at) || staleEarly {
			unready = append(unready, at)
		}
	}
	want := testenv.Success
	if len(unready) > 0 {
		want = "exit status 1"
	}
	got := tr.with.Try("tenon kmod status")
	if got.Status == want {
		return nil
	}
	const format = "kmod status: %s, want %s; not ready: %v\n%s%s"
	return []string{fmt.Sprintf(format, got.Status, want, unready, got.Stdout, got.Stderr)}
}

func (tr *trial) fail(what string) {
	tr.t.Helper()
	files := tr.with.Try("find /lib/modules -name '*.ko' ! -path '*/kernel/*' -printf '%p %l\n'; dkms status")
	tr.t.Fatalf("%s\nafter:\n  %s\nwhich printed:\n%s%s\nand left:\n%s", what, strings.Join(tr.history, "\n  "),
		tr.outcome.Stdout, tr.outcome.Stderr, files.Stdout)
}

// expect checks what modprobe would load with tenon.
func (tr *trial) expect(driver, kernel string, want build) {
	tr.t.Helper()
	if got := tr.now.picked[slot{driver, kernel}]; got != want {
		tr.fail(fmt.Sprintf("%s on %s is %s, want %s", driver, kernel, got, want))
	}
}

// expectStatus checks the exit status of kmod status against a fixed one, and returns the output.
func (tr *trial) expectStatus(want int, options ...string) string {
	tr.t.Helper()
	got := tr.with.Try("tenon kmod status " + strings.Join(options, " "))
	if got.Status != fmt.Sprintf("exit status %d", want) {
		tr.fail(fmt.Sprintf("kmod status %v: %s, want %d\n%s%s", options, got.Status, want, got.Stdout, got.Stderr))
	}
	return got.Stdout
}
