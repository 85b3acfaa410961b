//go:build linux

package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
)

func init() { suites["gate"] = benchGate }

// gateModules stand in for a vendor's. Half of them import from the kernel's own modules.
var gateModules = []string{
	"drivers/block/loop.ko", "drivers/md/dm-crypt.ko", "drivers/net/dummy.ko", "drivers/net/veth.ko",
	"drivers/net/vxlan/vxlan.ko", "drivers/net/wireguard/wireguard.ko", "fs/fuse/cuse.ko", "fs/xfs/xfs.ko",
	"lib/crc7.ko", "net/ipv4/ip_gre.ko",
}

// benchGate takes the kernels that have headers, since depmod needs the Module.symvers in those.
func benchGate(b *bench) {
	s := kmodSuite{bench: b, cache: b.path("gate-cache")}
	cloud := must.Get(testkernel.Releases("6.1", testkernel.Cloud))
	releases := slices.Concat(cloud, must.Get(testkernel.Releases("6.1", testkernel.Full)))
	releases = releases[:min(len(releases), 10)]
	for _, dir := range []string{"kernels", "images", "modules"} {
		must.Do(os.Mkdir(b.path(dir), 0o755))
	}
	for _, module := range gateModules {
		run("cp", must.Get(testkernel.Fetch(cloud[0])).Modules()+"/kernel/"+module, b.path("modules"))
	}
	var withHeaders, alone time.Duration
	for _, release := range releases {
		image := must.Get(testkernel.Deb("linux-image-" + release))
		headers := must.Get(testkernel.Deb("linux-headers-" + release))
		for _, link := range [][2]string{{image, "kernels"}, {headers, "kernels"}, {image, "images"}} {
			must.Do(os.Symlink(link[0], filepath.Join(b.path(link[1]), filepath.Base(link[0]))))
		}
		withHeaders += wall("dpkg-deb", "-x", headers, b.path("unpacked"))()
		took := s.unpackAndDepmod(image, release)
		withHeaders, alone = withHeaders+took, alone+took
	}
	name := "10 modules, " + strconv.Itoa(len(releases)) + " kernels"
	modules := b.path("modules")
	s.gate(name+", --quick", withHeaders, len(releases), "--quick", "-k", b.path("kernels"), modules)
	// One build on all the kernels also takes the layouts, and the causes of each changed CRC.
	s.gate(name+", every check", withHeaders, len(releases), "-k", b.path("kernels"), modules)
	s.gate(name+", --any, every check", withHeaders, len(releases), "--any", "-k", b.path("kernels"), b.path("builds"))
	// Here depmod has its Module.symvers for nothing, and tenon recovers the exports.
	s.gate(name+", --quick, no headers", alone, len(releases), "--quick", "-k", b.path("images"), modules)
}

// unpackAndDepmod also keeps the kernel's own builds of the modules.
func (s kmodSuite) unpackAndDepmod(image, release string) time.Duration {
	root := s.path("unpacked")
	defer os.RemoveAll(root)
	took := timed(func() {
		run("dpkg-deb", "-x", image, root)
		run("cp", "-r", s.path("modules"), root+"/lib/modules/"+release+"/updates")
		symvers := root + "/usr/src/linux-headers-" + release + "/Module.symvers"
		run(testkernel.Depmod, "-n", "-e", "-E", symvers, "-b", root, release)
	})()
	must.Do(os.MkdirAll(s.path("builds/"+release), 0o755))
	for _, module := range gateModules {
		run("cp", root+"/lib/modules/"+release+"/kernel/"+module, s.path("builds/"+release))
	}
	return took
}

func (s kmodSuite) gate(name string, peer time.Duration, kernels int, args ...string) {
	args = append([]string{"check"}, args...)
	check := wall("sh", s.anyVerdict(args...)...)
	must.Do(os.RemoveAll(s.cache))
	s.compare(name+", cold", check(), "dpkg-deb -x and depmod", peer, 2)
	s.compare(name+", repeated", medians(9, check)[0], "dpkg-deb -x and depmod", peer, 50)

	var verdicts []struct{ Fits bool }
	must.Do(json.Unmarshal([]byte(run("sh", s.anyVerdict(append(args, "--json")...)...)), &verdicts))
	if len(verdicts) != kernels*len(gateModules) || !slices.Contains(verdicts, struct{ Fits bool }{true}) {
		log.Panic("the gate did not judge each module on each kernel")
	}
}
