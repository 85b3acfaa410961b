//go:build linux

package weak

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tenon/internal/testsystem"
)

var (
	seeds     = flag.Int("seeds", 6, "how many random sequences to play")
	firstSeed = flag.Int("first-seed", 1, "the seed of the first sequence")
	length    = flag.Int("events", 16, "how many random events a sequence has")
)

// Most sequences have no initramfs, which takes longer than all else.
var generators = []testsystem.Generator{
	testsystem.NoInitramfs, testsystem.InitramfsTools, testsystem.NoInitramfs,
	testsystem.NoInitramfs, testsystem.Dracut, testsystem.NoInitramfs,
}

func TestRandomSequences(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			a := newAdministrator(seed)
			tr := newTrial(t, generators[seed%len(generators)], a.drivers[0])
			for _, e := range a.opening() {
				a.note(e)
				tr.play(e)
			}
			for range *length {
				e := a.choose()
				a.note(e)
				tr.play(e)
			}
			t.Log("\n" + strings.Join(tr.history, "\n"))
		})
	}
}

// An administrator picks events that make sense for the packages that are installed. It never
// looks at a system, so a seed means the same events with any DKMS and any tenon.
type administrator struct {
	random *rand.Rand
	// drivers has only two, since one that fails kmod status hides what it says of the rest.
	drivers         []string
	images, headers map[string]bool
	versions        map[string]int
}

func newAdministrator(seed int) *administrator {
	a := &administrator{
		random:   rand.New(rand.NewPCG(uint64(seed), 0)),
		images:   map[string]bool{},
		headers:  map[string]bool{},
		versions: map[string]int{},
	}
	for _, i := range a.random.Perm(len(drivers))[:2] {
		a.drivers = append(a.drivers, drivers[i])
	}
	return a
}

func pick[T any](a *administrator, from []T) T { return from[a.random.IntN(len(from))] }

// opening gives the system one kernel with one driver.
func (a *administrator) opening() []event {
	kernel := pick(a, kernels)
	driver := a.nextVersion(a.drivers[0], kernel)
	return []event{onKernel(installImage, kernel), onKernel(installHeaders, kernel), driver}
}

func (a *administrator) nextVersion(driver, kernel string) event {
	e := onDriver(installDriver, driver, a.versions[driver]+1)
	if driver == prebuilt {
		e.kernel = kernel
	}
	return e
}

var weighted = slices.Concat(
	slices.Repeat([]action{installImage, removeImage}, 5),
	slices.Repeat([]action{installHeaders, installDriver}, 3),
	slices.Repeat([]action{removeHeaders, dkmsInstall}, 2),
	[]action{removeDriver, dkmsRemove, breakBuild, update},
)

func (a *administrator) choose() event {
	for range 1000 {
		if e, ok := a.propose(pick(a, weighted), pick(a, a.drivers), pick(a, kernels)); ok {
			return e
		}
	}
	panic("no event is possible")
}

func (a *administrator) propose(what action, driver, kernel string) (e event, possible bool) {
	version := a.versions[driver]
	usesDKMS := slices.Contains(dkmsDrivers, driver)
	switch what {
	case installImage:
		return onKernel(what, kernel), !a.images[kernel]
	case removeImage:
		return onKernel(what, kernel), a.images[kernel] && len(a.images) > 1
	case installHeaders:
		return onKernel(what, kernel), !a.headers[kernel]
	case removeHeaders:
		return onKernel(what, kernel), a.headers[kernel]
	case installDriver:
		return a.nextVersion(driver, kernel), true
	case removeDriver:
		return onDriver(what, driver, version), version > 0
	case dkmsInstall:
		return event{what, driver, version, kernel}, usesDKMS && version > 0 && a.headers[kernel]
	case dkmsRemove:
		return onDriver(what, driver, version), usesDKMS && version > 0
	case breakBuild:
		return event{action: what, driver: driver, kernel: kernel}, usesDKMS
	}
	return event{action: what}, true
}

func (a *administrator) note(e event) {
	switch e.action {
	case installImage:
		a.images[e.kernel] = true
	case removeImage:
		delete(a.images, e.kernel)
	case installHeaders:
		a.headers[e.kernel] = true
	case removeHeaders:
		delete(a.headers, e.kernel)
	case installDriver:
		a.versions[e.driver] = e.version
	case removeDriver:
		delete(a.versions, e.driver)
	}
}
