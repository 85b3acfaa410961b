package relink_test

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/internal/testkernel"
	"tenon/kmod"
	"tenon/kmod/relink"
)

// scratch holds what several tests share.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "tenon-relink"); err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

// A lab is a real kernel, and the modules of testdata as kbuild made them for it.
type lab struct {
	*testkernel.Kernel
	kernel *kmod.Kernel
	dir    string
	names  map[string]string // that unsafe.c uses
}

var labs sync.Map

func openLab(t testing.TB, series string) *lab {
	t.Helper()
	const objects = "probe.o library.o plain.o unsafe.o early.o late.o stale.o stale_weak.o stripped.o"
	return labOf(testkernel.Get(t, series), objects)
}

func labOf(k *testkernel.Kernel, objects string) *lab {
	once, _ := labs.LoadOrStore(k.Release, sync.OnceValue(func() *lab {
		l := &lab{Kernel: k, kernel: open(k.Root, k.Release), dir: filepath.Join(scratch, k.Release)}
		l.names = unsafeNames(l.kernel)
		header := ""
		for macro, name := range l.names {
			header += fmt.Sprintf("#define %s %q\n", macro, name)
		}
		must.Do(os.CopyFS(l.dir, os.DirFS("testdata")))
		write(l.dir, "names.h", []byte(header))
		write(l.dir, "Kbuild", []byte("obj-m += "+objects+"\n"))
		must.Do(k.Make(l.dir, "KBUILD_MODPOST_WARN=1"))
		return l
	}))
	return once.(func() *lab)()
}

func open(root, release string) *kmod.Kernel {
	return must.Get(must.Get(kmod.OpenRoot(root)).Kernel(release))
}

func unsafeNames(k *kmod.Kernel) map[string]string {
	symbols, names := must.Get(k.Symbols()), map[string]string{}
	for _, s := range symbols.Symbols {
		stem, _, isClone := strings.Cut(s.Name, ".constprop.")
		switch count := len(symbols.Lookup(s.Name)); {
		case s.Type != 't' || strings.HasPrefix(s.Name, "__") || symbols.SectionAt(s.Address) != ".text":
		case count > 1 && !strings.Contains(s.Name, ".") && names["AMBIGUOUS"] == "" && must.Get(k.Export(s.Name)) == nil:
			names["AMBIGUOUS"] = s.Name
		case isClone && count == 1 && symbols.Lookup(stem) == nil:
			names["CLONE"], names["CLONED"] = s.Name, stem
		}
	}
	return names
}

func write(dir, name string, data []byte) string {
	path := filepath.Join(dir, name)
	must.Do(os.MkdirAll(filepath.Dir(path), 0o755))
	_ = os.Remove(path) // it may be a hard link
	must.Do(os.WriteFile(path, data, 0o644))
	return path
}

func (l *lab) module(name string) *kmod.Module {
	return must.Get(kmod.OpenModule(filepath.Join(l.dir, name+".ko")))
}

// siblings lets plain be prepared.
func (l *lab) siblings() relink.Options {
	return relink.Options{Siblings: []*kmod.Module{l.module("library")}}
}

func (l *lab) prepared(name string, strategy kmod.Strategy) *kmod.Module {
	return must.Get(relink.Prepare(l.module(name), l.kernel, strategy, l.siblings())).Module
}

// patched returns a module with some bytes replaced by as many others.
func patched(m *kmod.Module, old, replacement string) *kmod.Module {
	if !bytes.Contains(m.ELF(), []byte(old)) || len(old) != len(replacement) {
		panic("cannot patch " + old)
	}
	return must.Get(kmod.ParseModule(m.Path, bytes.ReplaceAll(m.ELF(), []byte(old), []byte(replacement))))
}

// through runs a program on a copy of a module, which is its last argument.
func through(t *testing.T, m *kmod.Module, program string, args ...string) *kmod.Module {
	t.Helper()
	path := write(t.TempDir(), filepath.Base(m.Path), m.Bytes())
	testenv.Run(t, program, append(args, path)...)
	return must.Get(kmod.OpenModule(path))
}

// An edit replaces the lines of a kernel's Module.symvers and System.map that name a
// symbol. An empty line stays as it is, and "-" is none.
type edit struct{ symbol, export, address string }

// variant returns the lab's kernel with other lists.
func (l *lab) variant(t *testing.T, edits ...edit) *kmod.Kernel {
	t.Helper()
	var systemMap []byte
	for _, s := range must.Get(l.kernel.Symbols()).Symbols {
		if !slices.ContainsFunc(edits, func(e edit) bool { return e.symbol == s.Name && e.address != "" }) {
			systemMap = fmt.Appendf(systemMap, "%x %c %s\n", s.Address, s.Type, s.Name)
		}
	}
	symvers := must.Get(os.ReadFile(must.Get(l.Symvers())))
	for _, e := range edits {
		if e.export != "" {
			symvers = regexp.MustCompile(`(?m)^\w+\t`+e.symbol+`\t.*\n`).ReplaceAll(symvers, nil)
		}
		if crc, rest, ok := strings.Cut(e.export, " "); ok {
			symvers = fmt.Appendf(symvers, "%s\t%s\t%s\n", crc, e.symbol, strings.ReplaceAll(rest, " ", "\t"))
		}
		for line := range strings.SplitSeq(e.address, ",") {
			if len(line) > 1 {
				systemMap = fmt.Appendf(systemMap, "%s %s\n", line, e.symbol)
			}
		}
	}
	root := t.TempDir()
	write(root, "boot/vmlinuz-"+l.Release, must.Get(os.ReadFile(l.Image())))
	write(root, "boot/config-"+l.Release, must.Get(os.ReadFile(l.Config())))
	write(root, "boot/System.map-"+l.Release, systemMap)
	write(root, "lib/modules/"+l.Release+"/build/Module.symvers", symvers)
	return open(root, l.Release)
}

// outcome is the state of a symbol, or else the kind of problem that it was refused for.
func outcome(t *testing.T, symbol string, result *relink.Result, err error) string {
	t.Helper()
	if misfit, ok := errors.AsType[*relink.MisfitError](err); ok && errors.Is(err, relink.ErrMisfit) {
		for _, p := range misfit.Problems {
			if p.Symbol == symbol {
				return string(p.Kind)
			}
		}
		return "refused for another reason: " + err.Error()
	}
	if err != nil {
		t.Fatal(err)
	}
	return string(stateOf(result, symbol).State)
}

func stateOf(result *relink.Result, symbol string) relink.Symbol {
	for _, s := range result.Info.Symbols {
		if s.Name == symbol {
			return s
		}
	}
	return relink.Symbol{State: "unlisted"}
}

// newKey has openssl make a key and a certificate, and returns their paths.
func newKey(t *testing.T, kind ...string) (key, certificate string) {
	t.Helper()
	testenv.Need(t, "openssl")
	dir := t.TempDir()
	key, certificate = dir+"/key.pem", dir+"/cert.pem"
	testenv.Run(t, "openssl", slices.Concat([]string{"req", "-x509", "-nodes", "-subj", "/CN=test", "-keyout", key, "-out", certificate, "-newkey"}, kind)...)
	return key, certificate
}

// fromOpenSS7 makes of probe what OpenSS7's tools would: tables, and absolute symbols.
func (l *lab) fromOpenSS7(t *testing.T) *kmod.Module {
	t.Helper()
	dir, symbols := t.TempDir(), must.Get(l.kernel.Symbols())
	source, link := "", []string{"-r", "-o", dir + "/probe.ko", l.dir + "/probe.ko", dir + "/tables.o"}
	row := func(table, name string, value uint64) {
		source += fmt.Sprintf(".section %s, \"a\"\n.quad %#x\n.ascii %q\n.zero %d\n", table, value, name, 56-len(name))
	}
	for _, wanted := range l.module("probe").Imports {
		table := map[bool]string{false: "__absolute", true: "__weak_absolute"}[wanted.Weak]
		switch found := symbols.Lookup(wanted.Name); {
		case wanted.HasCRC && wanted.Weak:
			row("__weak_versions", wanted.Name, uint64(wanted.CRC))
		case wanted.HasCRC:
		case found == nil:
			row(table, wanted.Name, 0)
		default:
			row(table, wanted.Name, found[0].Address)
			link = append(link, fmt.Sprintf("--defsym=%s=%#x", wanted.Name, found[0].Address))
		}
	}
	testenv.Run(t, "as", "--noexecstack", "-o", dir+"/tables.o", write(dir, "tables.s", []byte(source)))
	testenv.Run(t, "ld", link...)
	return must.Get(kmod.OpenModule(dir + "/probe.ko"))
}
