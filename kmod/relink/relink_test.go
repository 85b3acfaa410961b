package relink_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
	"tenon/kmod/internal/ko"
	"tenon/kmod/relink"
)

const otherCRC = "0x00001234 vmlinux EXPORT_SYMBOL "

func TestUpdateTable(t *testing.T) {
	l := openLab(t, "6.1")
	probe := l.prepared("probe", kmod.StrategyRelink)
	inNamespace := func(symbol string) string {
		return must.Get(l.kernel.Export(symbol)).CRC.String() + " vmlinux EXPORT_SYMBOL PRIVATE"
	}
	elsewhere := fmt.Sprintf("%x", must.Get(l.kernel.Symbols()).Lookup("nr_threads")[0].Address)
	inInit := fmt.Sprintf("%x T", must.Get(l.kernel.Symbols()).Lookup("start_kernel")[0].Address)
	for _, row := range []struct {
		name string
		edit
		want string
	}{
		{"strong export, same CRC", edit{"gcd", "", ""}, "unlisted"},
		{"strong export, other CRC", edit{"gcd", otherCRC, ""}, "crc-mismatch"},
		{"strong export, only in the map", edit{"gcd", "-", ""}, "missing-symbol"},
		{"strong export, in a namespace", edit{"gcd", inNamespace("gcd"), ""}, "namespace"},
		{"weak export, same CRC", edit{"int_sqrt", "", ""}, "linked"},
		{"weak export, other CRC", edit{"int_sqrt", otherCRC, ""}, "null"},
		{"weak export, in a namespace", edit{"int_sqrt", inNamespace("int_sqrt"), ""}, "null"},
		{"weak export, only in the map", edit{"int_sqrt", "-", ""}, "bound"},
		{"weak export, absent", edit{"int_sqrt", "-", "-"}, "null"},
		{"strong address, moved", edit{"max_threads", "", elsewhere + " B"}, "bound"},
		{"strong address, absent", edit{"max_threads", "", "-"}, "absent-symbol"},
		{"strong address, now ambiguous", edit{"max_threads", "", elsewhere + " b,ffffffff83000000 b"}, "ambiguous"},
		{"strong address, now per-CPU", edit{"max_threads", "", "1000 A"}, "prototype"},
		{"strong address, now exported", edit{"max_threads", otherCRC, ""}, "bound"},
		{"strong address, now in a namespace", edit{"max_threads", otherCRC + "PRIVATE", ""}, "namespace"},
		{"weak address, appears", edit{"tenon_nowhere", "", elsewhere + " B"}, "bound"},
		{"weak address, absent", edit{"nr_context_switches", "", "-"}, "null"},
		{"weak address, now in __init", edit{"nr_context_switches", "", inInit}, "null"},
	} {
		t.Run(row.name, func(t *testing.T) {
			result, err := relink.Relink(probe, l.variant(t, row.edit), relink.Options{})
			if got := outcome(t, row.symbol, result, err); got != row.want {
				t.Fatalf("got %s, want %s", got, row.want)
			}
			if err != nil {
				return
			}
			if got := fmt.Sprintf("%x B", stateOf(result, row.symbol).Address); row.want == "bound" && row.address != "" && got != row.address {
				t.Errorf("bound to %s, want %s", got, row.address)
			}
			if same := bytes.Equal(result.Data, probe.Bytes()); same == result.Changed || !same && row.export+row.address == "" {
				t.Errorf("Changed is %v, and the bytes are the same: %v", result.Changed, same)
			}
			if back := must.Get(relink.Relink(result.Module, l.kernel, relink.Options{})); !bytes.Equal(back.Data, probe.Bytes()) {
				t.Error("relinking back does not give the prepared module")
			}
		})
	}
}

func TestStrategies(t *testing.T) {
	l := openLab(t, "6.1")
	older, _ := testkernel.Pair(t)
	listWithout := func(symbol string) *kmod.StableABI {
		names := ""
		for _, wanted := range append(l.module("probe").Imports, l.module("plain").Imports...) {
			if wanted.Name != symbol {
				names += wanted.Name + "\n"
			}
		}
		return must.Get(kmod.ReadStableABI(write(t.TempDir(), "list", []byte(names))))
	}
	// The columns: a supported export, a weak and a strong unsupported one, an address.
	for strategy, want := range map[kmod.Strategy]string{
		kmod.StrategySupported:       "linked strategy strategy strategy",
		kmod.StrategyWeakUnsupported: "linked linked strategy strategy",
		kmod.StrategyExported:        "linked linked unlisted strategy",
		kmod.StrategyLinkTime:        "linked linked unlisted bound",
		kmod.StrategyLoadTime:        "linked linked unlisted deferred",
		kmod.StrategyRelink:          "linked linked unlisted bound",
	} {
		var got []string
		for _, c := range [][3]string{{"plain", "", "int_sqrt"}, {"plain", "int_sqrt", "int_sqrt"}, {"plain", "gcd", "gcd"}, {"probe", "", "max_threads"}} {
			options := l.siblings()
			options.StableABI = listWithout(c[1])
			result, err := relink.Prepare(l.module(c[0]), l.kernel, strategy, options)
			got = append(got, outcome(t, c[2], result, err))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %s", strategy, got, want)
		}
	}

	once := l.prepared("probe", kmod.StrategyLinkTime)
	result, err := relink.Relink(once, open(older.Root, older.Release), relink.Options{})
	if got := outcome(t, "", result, err); got != "link-time" {
		t.Errorf("link-time on another kernel: %s", got)
	}
	if must.Get(relink.Relink(once, l.kernel, relink.Options{})).Changed {
		t.Error("link-time changed on its own kernel")
	}
	result, err = relink.Relink(l.prepared("plain", kmod.StrategyExported), l.variant(t, edit{"int_sqrt", "-", ""}), l.siblings())
	if got := outcome(t, "int_sqrt", result, err); got != "null" || result.Info.Bound != (kmod.Build{}) {
		t.Errorf("under exported, a weak symbol that is only in the map: %s", got)
	}
	result, err = relink.Prepare(l.module("plain"), l.kernel, kmod.StrategyExported, relink.Options{})
	if got := outcome(t, "library_threads", result, err); got != "missing-symbol" {
		t.Errorf("without its sibling: %s", got)
	}
}

func TestSafetyRules(t *testing.T) {
	for _, series := range testkernel.Series() {
		l := openLab(t, series)
		want := map[string]string{
			l.names["AMBIGUOUS"]: "ambiguous", l.names["CLONE"]: "clone", l.names["CLONED"]: "clone", "start_kernel": "init-memory",
			"sched_numa_balancing": "early-reference", "max_threads": "early-reference", "nr_context_switches": "early-reference",
		}
		if must.Get(l.kernel.Config("CONFIG_X86_KERNEL_IBT")) == "y" {
			want["nr_processes"] = "sealed"
			if !bytes.Contains(l.prepared("probe", kmod.StrategyRelink).ELF(), []byte("tenon_to_nr_context_switches")) {
				t.Error("the tested address of a sealed function does not lead to a landing")
			}
		}
		_, err := relink.Prepare(l.module("unsafe"), l.kernel, kmod.StrategyRelink, relink.Options{})
		got := map[string]string{}
		if misfit, ok := errors.AsType[*relink.MisfitError](err); ok {
			for _, p := range misfit.Problems {
				got[p.Symbol] = string(p.Kind)
			}
		}
		if !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v\n%v", series, got, want, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	l := openLab(t, "6.1")
	probe := l.module("probe")
	// The type, the machine and the version.
	const x86, riscv = "\x01\x00\x3e\x00\x01\x00\x00\x00\x00", "\x01\x00\xf3\x00\x01\x00\x00\x00\x00"
	for kind, m := range map[string]*kmod.Module{
		"licence": patched(probe, "license=GPL", "license=ZPL"), "machine": patched(probe, x86, riscv),
	} {
		result, err := relink.Prepare(m, l.kernel, kmod.StrategyRelink, relink.Options{})
		if got := outcome(t, "max_threads", result, err); got != kind {
			t.Errorf("got %s, want %s", got, kind)
		}
	}
	prepared := l.prepared("probe", kmod.StrategyRelink)
	for _, c := range []struct {
		m            *kmod.Module
		symbol, want string
	}{
		{patched(prepared, "license=GPL", "license=ZPL"), "max_threads", "licence"},
		{patched(prepared, `"int (void)"`, `"int (char)"`), "nr_processes", "prototype"},
		{patched(prepared, "long long unsigned int (void)", "long long unsigned int (char)"), "nr_context_switches", "null"},
	} {
		result, err := relink.Relink(c.m, l.kernel, relink.Options{})
		if got := outcome(t, c.symbol, result, err); got != c.want {
			t.Errorf("%s: got %s, want %s", c.symbol, got, c.want)
		}
	}

	older, _ := testkernel.Pair(t)
	stale := must.Get(open(older.Root, older.Release).Symbols()).Lookup("__stop_orc_unwind")[0]
	if _, err := relink.Relink(prepared, l.variant(t, edit{stale.Name, "", fmt.Sprintf("%x R", stale.Address)}), relink.Options{}); !strings.Contains(fmt.Sprint(err), "not of the same build") {
		t.Errorf("with another build's System.map: %v", err)
	}

	// An export stays out of reach when its CRC is taken from the module.
	uncounted := patched(probe, "int_sqrt\x00\x00\x00\x00\x00\x00\x00\x00", "int_sqrx\x00\x00\x00\x00\x00\x00\x00\x00")
	result, err := relink.Relink(must.Get(relink.Prepare(uncounted, l.kernel, kmod.StrategyRelink, relink.Options{})).Module, l.kernel, relink.Options{})
	if got := outcome(t, "int_sqrt", result, err); got != "null" {
		t.Errorf("a weak export without its CRC: %s", got)
	}

	for want, m := range map[string]*kmod.Module{
		"is not prepared":         probe,
		"use a newer tenon":       patched(prepared, `{"version":1`, `{"version":2`),
		"damaged section":         patched(prepared, `"strategy":"relink"`, `"strategy":"unlink"`),
		"since it was prepared: ": patched(prepared, `"section":".data"`, `"section":".gone"`),
	} {
		if _, err := relink.Relink(m, l.kernel, relink.Options{}); err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, relink.ErrMisfit) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestRecords(t *testing.T) {
	l := openLab(t, "6.1")
	if info, err := relink.Describe(l.module("probe")); info != nil || err != nil {
		t.Errorf("a module as kbuild made it: %v, %v", info, err)
	}
	result := must.Get(relink.Prepare(l.module("probe"), l.kernel, kmod.StrategyRelink, relink.Options{}))
	if info := must.Get(relink.Describe(result.Module)); !reflect.DeepEqual(info, result.Info) || info.Bound != must.Get(l.kernel.Build()) {
		t.Errorf("Describe gives %+v, and Prepare %+v", info, result.Info)
	}
	if got := stateOf(result, "kallsyms_lookup_name").Prototype; got != "long unsigned int (char *)" {
		t.Errorf("prototype %q", got)
	}
	tables := func(m *kmod.Module) (rows []string) {
		f := must.Get(elf.NewFile(bytes.NewReader(m.ELF())))
		for _, name := range []string{"__weak_versions", "__absolute", "__weak_absolute"} {
			for row := range slices.Chunk(must.Get(f.Section(name).Data()), 64) {
				rows = append(rows, fmt.Sprintf("%s %q %#x", name, row[8:], binary.LittleEndian.Uint64(row)))
			}
		}
		slices.Sort(rows)
		return rows
	}
	foreign := l.fromOpenSS7(t)
	if got, want := tables(result.Module), tables(foreign); !slices.Equal(got, want) {
		t.Errorf("got tables %q, want %q", got, want)
	}
	if info := must.Get(relink.Describe(foreign)); info.Version != 0 || len(info.Symbols) != len(result.Info.Symbols) {
		t.Errorf("a module from OpenSS7: %+v", info)
	}
}

func TestCheckForetellsTheGuard(t *testing.T) {
	l := openLab(t, "6.1")
	probe := l.prepared("probe", kmod.StrategyRelink)
	bare := open("/", testenv.Write(t, "Module.symvers", testenv.Read(t, must.Get(l.Symvers()))))
	rebuilt := patched(probe, ko.InfoBoundVersion+"=#1", ko.InfoBoundVersion+"=#2")
	if v := must.Get(l.kernel.Check([]*kmod.Module{rebuilt}, kmod.Options{Quick: true}))[0]; v.Errno != kmod.ENOEXEC || v.Problems[0].Kind != "bound-elsewhere" {
		t.Errorf("another build of the same release: %+v", v)
	}
	if v := must.Get(bare.Check([]*kmod.Module{probe}, kmod.Options{}))[0]; !slices.Contains(v.Unchecked, "bound-build") {
		t.Errorf("a kernel that does not say which build it is: %+v", v)
	}
}

func TestSigningAndCompression(t *testing.T) {
	l := openLab(t, "6.1")
	older, _ := testkernel.Pair(t)
	testenv.Need(t, "xz", "zstd", "gzip")
	small := through(t, l.module("probe"), "strip", "-g")
	for packer, kind := range map[string][]string{"xz": {"rsa:2048"}, "zstd": {"ec", "-pkeyopt", "ec_paramgen_curve:secp384r1"}, "gzip": {"rsa:2048"}} {
		keyPath, certificate := newKey(t, kind...)
		dir, key := t.TempDir(), must.Get(relink.ReadKey(keyPath, certificate))
		input := must.Get(kmod.ParseModule("probe.ko", []byte(testenv.Run(t, packer, "-c", write(dir, "in", small.Bytes())))))
		signed := must.Get(relink.Prepare(input, l.kernel, kmod.StrategyRelink, relink.Options{Key: key}))
		path := write(dir, "out."+string(input.Compression), signed.Data)
		if testenv.Run(t, packer, "-dc", path) != string(signed.Module.Bytes()) {
			t.Errorf("%s unpacks it to something else", packer)
		}
		if packer == "xz" && !strings.Contains(testenv.Run(t, "xz", "-l", path), "CRC32") {
			t.Error("the xz check is not CRC32")
		}

		body, whole := signed.Module.ELF(), signed.Module.Bytes()
		testenv.Run(t, "openssl", "cms", "-verify", "-binary", "-inform", "DER", "-in", write(dir, "message", whole[len(body):len(whole)-40]),
			"-content", write(dir, "body", body), "-certfile", certificate, "-CAfile", certificate, "-purpose", "any", "-out", dir+"/verified")
		options := kmod.Options{EnforceSignatures: true}
		if must.Get(l.kernel.Check([]*kmod.Module{signed.Module}, options))[0].Loads {
			t.Error("it loads without its certificate")
		}
		options.Certificates = must.Get(kmod.ReadCertificates(certificate))
		verifiable := kind[0] != "ec" || must.Get(l.kernel.Config("CONFIG_CRYPTO_ECDSA")) != ""
		if v := must.Get(l.kernel.Check([]*kmod.Module{signed.Module}, options))[0]; v.Loads != verifiable {
			t.Errorf("with its certificate: %+v", v)
		}

		if same := must.Get(relink.Relink(signed.Module, l.kernel, relink.Options{})); same.Changed || !bytes.Equal(same.Data, signed.Data) {
			t.Error("a module that has not changed lost its signature")
		}
		if other, err := relink.Relink(signed.Module, open(older.Root, older.Release), relink.Options{}); err == nil && other.Module.Signed() {
			t.Error("a stale signature was left on")
		}
	}
	key, _ := newKey(t, "rsa:2048")
	_, other := newKey(t, "rsa:2048")
	if _, err := relink.ReadKey(key, other); err == nil {
		t.Error("a key was taken with another's certificate")
	}
}

func TestDropBTF(t *testing.T) {
	l := openLab(t, "6.1")
	older, _ := testkernel.Pair(t)
	// Its one type is a typedef without a name, which no kernel takes.
	const btf = "\x9f\xeb\x01\x00\x18\x00\x00\x00\x00\x00\x00\x00\x0c\x00\x00\x00\x0c\x00\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x08\x00\x00\x00\x00"
	m := through(t, l.prepared("probe", kmod.StrategyRelink), "objcopy", "--add-section", ".BTF="+write(t.TempDir(), "btf", []byte(btf)))
	root := t.TempDir()
	must.Do(l.Install(root, false))
	config := testenv.Run(t, "grep", "-v", "ALLOW_BTF_MISMATCH", root+"/boot/config-"+l.Release)
	write(root, "boot/config-"+l.Release, []byte(config))
	strict := open(root, l.Release)

	result, err := relink.Relink(m, strict, relink.Options{})
	if got := outcome(t, "", result, err); got != "btf-mismatch" {
		t.Errorf("without the option: %s", got)
	}
	for k, want := range map[*kmod.Kernel]bool{strict: false, l.kernel: true, open(older.Root, older.Release): false} {
		result := must.Get(relink.Relink(m, k, relink.Options{DropBTF: true}))
		if got := must.Get(elf.NewFile(bytes.NewReader(result.Data))).Section(".BTF") != nil; got != want {
			t.Errorf("%s: BTF kept: %v, want %v", k.Name, got, want)
		}
	}
}

// Whatever kbuild makes, editing must leave the rest of it as it was.
func TestEditingKeepsRealModules(t *testing.T) {
	for _, series := range testkernel.Series() {
		l := openLab(t, series)
		for file := range slices.Chunk(must.Get(kmod.OpenRoot("/")).FindModules(l.Modules()), 40) {
			m := must.Get(kmod.OpenModule(file[0].Host))
			m = must.Get(kmod.ParseModule(m.Path, m.Bytes())) // packing is not what is tested
			before := must.Get(elf.NewFile(bytes.NewReader(m.ELF())))
			after := must.Get(elf.NewFile(bytes.NewReader(must.Get(relink.Prepare(m, l.kernel, kmod.StrategyExported, relink.Options{})).Data)))
			if !slices.Equal(must.Get(before.Symbols()), must.Get(after.Symbols())) {
				t.Errorf("%s: its symbols changed", m.Path)
			}
			for i, s := range before.Sections {
				kept := after.Sections[i]
				rebuilt := s.Type == elf.SHT_NOBITS || s.Type == elf.SHT_STRTAB || s.Type == elf.SHT_SYMTAB
				if s.Name != kept.Name || s.Link != kept.Link || s.Info != kept.Info || !rebuilt && !bytes.Equal(must.Get(s.Data()), must.Get(kept.Data())) {
					t.Errorf("%s: %s changed", m.Path, s.Name)
				}
			}
		}
	}
}

// FuzzRelink overwrites part of a real module, so that most inputs get past its header.
func FuzzRelink(f *testing.F) {
	l := openLab(f, "6.1")
	path := write(f.TempDir(), "probe.ko", l.module("probe").Bytes())
	testenv.Run(f, "strip", "-g", path)
	fresh := must.Get(kmod.OpenModule(path))
	files := map[bool][]byte{false: fresh.Bytes(), true: must.Get(relink.Prepare(fresh, l.kernel, kmod.StrategyRelink, relink.Options{})).Data}
	for back := 1; back < len(fresh.Bytes()); back += 41 {
		f.Add(back%2 == 0, uint16(back), []byte{byte(back)})
	}
	f.Fuzz(func(t *testing.T, prepared bool, back uint16, patch []byte) {
		data := bytes.Clone(files[prepared])
		copy(data[len(data)-1-int(back)%len(data):], patch)
		m, err := kmod.ParseModule("probe.ko", data)
		if err != nil {
			return
		}
		result, err := relink.Prepare(m, l.kernel, kmod.StrategyRelink, relink.Options{})
		if prepared {
			result, err = relink.Relink(m, l.kernel, relink.Options{})
		}
		if err == nil && !must.Get(l.kernel.Check([]*kmod.Module{result.Module}, kmod.Options{}))[0].Loads {
			t.Error("the result does not load")
		}
	})
}
