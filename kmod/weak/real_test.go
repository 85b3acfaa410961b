//go:build linux

package weak_test

import (
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
	"tenon/kmod/internal/unpack"
	"tenon/kmod/relink"
	"tenon/kmod/weak"
)

const moduleHead = "#include <linux/module.h>\nMODULE_LICENSE(\"GPL\");\n"

func newKey(t *testing.T) *relink.Key {
	testenv.Need(t, "openssl")
	pair := testenv.Write(t, "pair.pem", []byte(testenv.Run(t, "openssl", "req", "-x509", "-nodes", "-subj", "/CN=tenon test", "-keyout", "-", "-newkey", "rsa:2048")))
	return must.Get(relink.ReadKey(pair, pair))
}

// TestRealKernels builds for the newer of two builds, whose headers other tests fetch
// too, and carries the modules to the older. That has no headers and no symvers.
func TestRealKernels(t *testing.T) {
	t.Parallel()
	target, builder := testkernel.Pair(t)
	built := builder.Build(t, map[string]string{
		"core.c": moduleHead + "int core_answer(void);\nint core_answer(void) { return 42; }\nEXPORT_SYMBOL(core_answer);\n",
		"user.c": moduleHead + `int core_answer(void);
			static int answer; module_param(answer, int, 0444);
			static int start(void) { answer = core_answer(); return 0; }
			module_init(start);`,
		"peek.c": moduleHead + `int core_answer(void); extern int pid_max;
			static int answer; module_param(answer, int, 0444);
			static int start(void) { answer = pid_max + core_answer(); return 0; }
			module_init(start);`,
	}, "KBUILD_MODPOST_WARN=1")
	read := func(name string) *kmod.Module { return must.Get(kmod.OpenModule(built + "/" + name + ".ko")) }
	home := must.Get(must.Get(kmod.OpenRoot(builder.Root)).Kernel(builder.Release))
	prepare := func(strategy kmod.Strategy) string {
		return string(must.Get(relink.Prepare(read("peek"), home, strategy, relink.Options{Siblings: []*kmod.Module{read("core")}})).Data)
	}
	release, extra := target.Release, builder.Release+"/extra/"
	copied, core := release+"/weak-updates/peek.ko", "core.ko -> "+extra+"core.ko"
	fresh := func(t *testing.T) system {
		s := newSystem(t)
		must.Do(target.Install(s.root.Dir(), false))
		s.write(extra+"core.ko", string(read("core").Bytes()))
		return s
	}

	t.Run("modprobe", func(t *testing.T) {
		s := fresh(t)
		s.remove(release + "/kernel/drivers") // for a small initrd
		s.remove(release + "/kernel/fs")
		s.remove(release + "/kernel/net")
		s.write(extra+"user.ko.xz", string(must.Get(unpack.Pack(kmod.XZ, read("user").Bytes()))))
		s.write(extra+"peek.ko", prepare(kmod.StrategyRelink))
		s.says(s.updateAll(), release, "peek", weak.Relinked, "")
		s.carries(release, core, "peek.ko", "user.ko.xz -> "+extra+"user.ko.xz")
		out := target.Run(t, testkernel.Guest{
			Files:    map[string]string{"/lib/modules": s.host("/lib/modules")},
			Programs: []string{"/sbin/modprobe"},
			Script: `echo 12300 >/proc/sys/kernel/pid_max; /sbin/modprobe user; /sbin/modprobe peek
				cat /sys/module/user/parameters/answer /sys/module/peek/parameters/answer`,
		})
		if strings.Join(strings.Fields(out), " ") != "42 12342" {
			t.Errorf("the guest printed %q", out)
		}
	})

	t.Run("copies", func(t *testing.T) {
		s := fresh(t)
		s.write(extra+"peek.ko", prepare(kmod.StrategyRelink))
		s.updateAll()
		s.update(weak.Options{Relink: relink.Options{Key: newKey(t), DropBTF: true}})
		signed := s.read(copied)
		s.updateAll()
		if !must.Get(kmod.OpenModule(s.host(copied))).Signed() || s.read(copied) != signed {
			t.Error("a run without the key replaced the signed copy")
		}
		s.write(extra+"peek.ko", prepare(kmod.StrategyLoadTime))
		s.updateAll()
		s.carries(release, core, "peek.ko -> "+extra+"peek.ko")
		s.write(extra+"peek.ko", prepare(kmod.StrategyRelink))
		s.updateAll()
		s.carries(release, core, "peek.ko")
		s.write(extra+"peek.ko", prepare(kmod.StrategyLinkTime))
		s.says(s.updateAll(), release, "peek", weak.NeedsRebuild, "link-time")
		s.carries(release, core)

		// A copy that someone has changed is no longer tenon's.
		s.write(extra+"peek.ko", prepare(kmod.StrategyRelink))
		s.updateAll()
		s.extend(copied, "patched")
		s.remove(extra + "peek.ko")
		s.updateAll()
		s.carries(release, core, "peek.ko")
	})

	t.Run("killed", func(t *testing.T) {
		s := fresh(t)
		s.remove(release + "/kernel") // for a quick depmod
		s.write(extra+"peek.ko", prepare(kmod.StrategyRelink))
		s.write(extra+"old/gone.ko", prepare(kmod.StrategyRelink))
		s.updateAll()
		s.remove(extra + "old")
		s.write(extra+"peek.ko", strings.Replace(prepare(kmod.StrategyRelink), "parmtype=answer", "parmtype=ANSWER", 1))
		interruptEach(t, s, release, []string{"peek", "gone"}, "kill", func(system) {})
	})

	t.Run("untrusted signer", func(t *testing.T) {
		s, key := fresh(t), newKey(t)
		prepared := must.Get(relink.Prepare(read("core"), home, kmod.StrategyExported, relink.Options{Key: key}))
		s.write(extra+"core.ko", string(prepared.Data))
		options := weak.Options{Check: kmod.Options{EnforceSignatures: true}}
		s.says(s.update(options), release, "core", weak.NeedsRebuild, "a key that the kernel does not have")
		s.carries(release)
		trusting := options
		trusting.Check.Certificates = append(trusting.Check.Certificates, key.Certificate)
		s.update(trusting)
		s.carries(release, core)

		// The certificate is remembered, also by a run that is given another.
		other := options
		other.Check.Certificates = append(other.Check.Certificates, newKey(t).Certificate)
		for _, later := range []weak.Options{options, other, options} {
			s.update(later)
			s.carries(release, core)
		}
		s.says(must.Get(weak.Status(s.root, options)), release, "core", weak.Linked, "")
		s.update(weak.Options{Check: options.Check, ForgetCertificates: true})
		s.carries(release)

		// It goes with the last module that needs it.
		s.update(trusting)
		s.remove(extra + "core.ko")
		s.update(options)
		s.write(extra+"core.ko", string(prepared.Data))
		s.update(options)
		s.carries(release)
	})

	t.Run("BTF of another build", func(t *testing.T) {
		s := fresh(t)
		s.write("/boot/config-"+release, strings.Replace(s.read("/boot/config-"+release), "CONFIG_MODULE_ALLOW_BTF_MISMATCH=y", "", 1))
		// Modules that are built against Debian's headers have no BTF, so this takes its own.
		var fitting []string
		for _, v := range must.Get(s.root.CheckFiles(must.Get(s.root.Kernels()), []string{builder.Modules() + "/kernel/lib"}, kmod.Options{Each: true}))[0] {
			if len(v.Problems) == 1 && v.Problems[0].Kind == "btf-mismatch" {
				fitting = append(fitting, v.Module)
			}
		}
		if fitting == nil {
			t.Fatal("no module differs in its BTF alone")
		}
		s.write(extra+"typed.ko", string(testenv.Read(t, fitting[0])))
		s.says(s.updateAll(), release, "typed", weak.NeedsRebuild, "its BTF does not suit")
		s.carries(release, core)
	})
}
