//go:build linux

package weak

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testsystem"
)

// The made-up kernels. They agree in every CRC, except that C has its own for "moving".
const (
	kernelA = "6.1.0-1-amd64"
	kernelB = "6.1.0-2-amd64"
	kernelC = "6.1.0-3-amd64"
	kernelD = "6.1.0-4-amd64"
)

// The made-up drivers. All but the last are built by DKMS.
const (
	plain    = "plain"     // any build fits every kernel
	picky    = "picky"     // uses "moving"
	dummy    = "dummy"     // every kernel has a module of this name
	prebuilt = "pre-built" // its package has a file in one kernel's extra/
)

var (
	kernels     = []string{kernelA, kernelB, kernelC, kernelD}
	dkmsDrivers = []string{plain, picky, dummy}
	drivers     = []string{plain, picky, dummy, prebuilt}
)

func movingCRC(kernel string) int {
	if kernel == kernelC {
		return 3
	}
	return 2
}

// A build tells one module file from all others of its name. The zero value is no module.
type build struct {
	version int // inTree for a kernel's own module
	kernel  string
}

const inTree = 0

func (b build) outOfTree() bool { return b.version != inTree }

func (b build) fits(driver, kernel string) bool {
	return driver != picky || movingCRC(b.kernel) == movingCRC(kernel)
}

func (b build) String() string {
	switch {
	case b == build{}:
		return "nothing"
	case b.version == inTree:
		return "the in-tree module of " + b.kernel
	}
	return fmt.Sprintf("version %d built for %s", b.version, b.kernel)
}

var compiled sync.Map

func compile(t *testing.T, name string, b build) string {
	source := fmt.Sprintf(`MODULE(%q, "%s SMP modversions ", "GPL");`, moduleName(name), b.kernel)
	source += fmt.Sprintf(`INFO("version=%d"); INFO("depends=");`, b.version)
	source += "VERSION(module_layout, 7); IMPORT(stable, 1);"
	if name == picky {
		source += fmt.Sprintf("IMPORT(moving, %d);", movingCRC(b.kernel))
	}
	if b.version == inTree {
		source += `INFO("intree=Y");`
	}
	if data, ok := compiled.Load(source); ok {
		return data.(string)
	}
	compiler := "gcc -fno-pic -include " + filepath.Join(testenv.Root(), "cmd/tenon/demo/kmod/module.h")
	data := string(testenv.Read(t, testenv.Compile(t, compiler, "module.c", source)))
	compiled.Store(source, data)
	return data
}

const config = "CONFIG_MODULES=y\nCONFIG_MODVERSIONS=y\nCONFIG_RD_GZIP=y\nCONFIG_RD_ZSTD=y\n"

func symvers(kernel string) string {
	const row = "0x%08x\t%s\tvmlinux\tEXPORT_SYMBOL\t\n"
	return fmt.Sprintf(row+row+row, 7, "module_layout", 1, "stable", movingCRC(kernel), "moving")
}

// imagePackage calls the hook folders when and as Debian's kernels do.
func imagePackage(t *testing.T, kernel string) testsystem.Package {
	hooks := func(folder string) string {
		return fmt.Sprintf(`[ -d /etc/kernel/%[1]s ] || exit 0
export DEB_MAINT_PARAMS="$*"
run-parts --report --exit-on-error --arg=%[2]s --arg=/boot/vmlinuz-%[2]s /etc/kernel/%[1]s`, folder, kernel)
	}
	modules := "/lib/modules/" + kernel
	own := build{inTree, kernel}
	return testsystem.Package{
		Name:    "linux-image-" + kernel,
		Version: "1",
		Files: map[string]string{
			"/boot/vmlinuz-" + kernel:            "not a kernel\n",
			"/boot/config-" + kernel:             config,
			"/boot/symvers-" + kernel:            symvers(kernel),
			modules + "/kernel/drivers/own.ko":   compile(t, "own", own),
			modules + "/kernel/drivers/dummy.ko": compile(t, dummy, own),
			modules + "/modules.order":           "kernel/drivers/own.ko\nkernel/drivers/dummy.ko\n",
			modules + "/modules.builtin":         "",
			modules + "/modules.builtin.modinfo": "",
		},
		Scripts: map[string]string{
			"preinst":  hooks("preinst.d"),
			"postinst": onlyOn("configure") + "depmod " + kernel + "\n" + hooks("postinst.d"),
			"prerm":    onlyOn("remove") + hooks("prerm.d"),
			"postrm":   hooks("postrm.d"),
		},
	}
}

func onlyOn(action string) string { return `[ "$1" = ` + action + " ] || exit 0\n" }

func headersPackage(kernel string) testsystem.Package {
	name := "linux-headers-" + kernel
	dir := "/usr/src/" + name
	return testsystem.Package{
		Name:    name,
		Version: "1",
		Files: map[string]string{
			dir + "/.config":                       config,
			dir + "/Module.symvers":                symvers(kernel),
			dir + "/include/config/kernel.release": kernel + "\n",
		},
		Links: map[string]string{"/lib/modules/" + kernel + "/build": dir},
		Scripts: map[string]string{
			"postinst": "run-parts --report --exit-on-error --arg=" + kernel + " /etc/kernel/header_postinst.d",
		},
	}
}

// dkmsPackage holds a driver's sources, and calls DKMS as the packages of dh_dkms do.
func dkmsPackage(driver string, version int, settings string, sources map[string]string) testsystem.Package {
	dir := fmt.Sprintf("/usr/src/%s-%d/", driver, version)
	files := map[string]string{dir + "dkms.conf": fmt.Sprintf(`PACKAGE_NAME=%[1]s
PACKAGE_VERSION=%[2]d
BUILT_MODULE_NAME[0]=%[1]s
DEST_MODULE_LOCATION[0]=/updates/dkms
AUTOINSTALL=yes
%[3]s`, driver, version, settings)}
	for name, content := range sources {
		files[dir+name] = content
	}
	register := fmt.Sprintf(`/usr/lib/dkms/common.postinst %[1]s %[2]d /usr/share/%[1]s "" $2`, driver, version)
	which := fmt.Sprintf("-m %s -v %d", driver, version)
	return testsystem.Package{
		Name:    driver,
		Version: fmt.Sprint(version),
		Files:   files,
		Scripts: map[string]string{
			"postinst": onlyOn("configure") + register,
			"prerm":    `[ -z "$(dkms status ` + which + `)" ] || dkms remove ` + which + " --all",
		},
	}
}

// breakage is the file that makes a driver's build for a kernel fail.
func breakage(driver, kernel string) string { return "/etc/broken-" + driver + "-" + kernel }

// stubbedPackage has an object for each kernel, which its build only copies.
func stubbedPackage(t *testing.T, driver string, version int) testsystem.Package {
	sources := map[string]string{
		"build.sh": fmt.Sprintf("[ ! -e %s ] && cp $1.object %s.ko\n", breakage(driver, "$1"), driver),
	}
	for _, kernel := range kernels {
		sources[kernel+".object"] = compile(t, driver, build{version, kernel})
	}
	return dkmsPackage(driver, version, "MAKE[0]=\"sh build.sh $kernelver\"\nSTRIP[0]=no\n", sources)
}

// prebuiltPackage knows nothing of weak updates.
func prebuiltPackage(t *testing.T, b build) testsystem.Package {
	modules := "/lib/modules/" + b.kernel
	depmod := "[ ! -d " + modules + "/kernel ] || depmod " + b.kernel
	return testsystem.Package{
		Name:    prebuilt,
		Version: fmt.Sprint(b.version),
		Files:   map[string]string{modules + "/extra/" + prebuilt + ".ko": compile(t, prebuilt, b)},
		Scripts: map[string]string{"postinst": depmod, "postrm": depmod},
	}
}
