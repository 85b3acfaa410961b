//go:build linux

package weak

import (
	"fmt"
	"strings"
	"testing"

	"tenon/internal/testsystem"
)

type action string

const (
	installImage   action = "install image"
	removeImage    action = "remove image"
	installHeaders action = "install headers"
	removeHeaders  action = "remove headers"
	installDriver  action = "install driver" // an upgrade, if another version is there
	removeDriver   action = "remove driver"
	dkmsInstall    action = "dkms install"
	dkmsRemove     action = "dkms remove --all"
	breakBuild     action = "break the build of"
	update         action = "tenon kmod update"
)

// An event is one thing that an administrator does. Its action says which fields matter.
type event struct {
	action  action
	driver  string
	version int
	kernel  string
}

func onKernel(a action, kernel string) event { return event{action: a, kernel: kernel} }

func onDriver(a action, driver string, version int) event {
	return event{action: a, driver: driver, version: version}
}

func (e event) String() string {
	driver := e.driver
	if e.version != 0 {
		driver += fmt.Sprintf("/%d", e.version)
	}
	return strings.Join(strings.Fields(string(e.action)+" "+driver+" "+e.kernel), " ")
}

// script returns the event's command, and puts the package that it needs into the system.
func (e event) script(t *testing.T, s *testsystem.System) string {
	switch e.action {
	case installImage:
		return "dpkg -i " + s.Add(imagePackage(t, e.kernel))
	case removeImage:
		return "dpkg -r linux-image-" + e.kernel
	case installHeaders:
		return "dpkg -i " + s.Add(headersPackage(e.kernel))
	case removeHeaders:
		return "dpkg -r linux-headers-" + e.kernel
	case installDriver:
		if e.driver == prebuilt {
			return "dpkg -i " + s.Add(prebuiltPackage(t, build{e.version, e.kernel}))
		}
		return "dpkg -i " + s.Add(stubbedPackage(t, e.driver, e.version))
	case removeDriver:
		return "dpkg -r " + e.driver
	case dkmsInstall:
		return fmt.Sprintf("dkms install -m %s -v %d -k %s", e.driver, e.version, e.kernel)
	case dkmsRemove:
		return fmt.Sprintf("dkms remove -m %s -v %d --all", e.driver, e.version)
	case breakBuild:
		return "touch " + breakage(e.driver, e.kernel)
	case update:
		return "if command -v tenon; then tenon kmod update; fi"
	}
	panic("unknown action " + e.action)
}

// refreshesInitramfs is false for the events after which an initramfs may be stale.
func (e event) refreshesInitramfs() bool {
	return e.action != dkmsInstall && e.action != dkmsRemove && e.action != breakBuild
}
