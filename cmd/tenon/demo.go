package main

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tenon"
	"tenon/internal/text"
	"tenon/kmod"
)

//go:generate sh demo/build.sh
//go:embed demo/*/*.o demo/*/*.a
var demoFiles embed.FS

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Show what tenon does, with no compiler and no files",
		Example: "  tenon demo",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			if err := demoLinking(); err != nil {
				return err
			}
			if err := demoBoard(); err != nil {
				return err
			}
			return demoKernelVerdict()
		},
	}
}

func demoLinking() error {
	l, err := tenon.New()
	if err != nil {
		fmt.Printf("Linking into this process cannot be shown here: %v.\n", err)
		return nil
	}
	defer l.Close()
	if err := l.Define("report", func(line string) { fmt.Printf("  C calls Go:  %s\n", line) }); err != nil {
		return err
	}
	dir := "demo/" + runtime.GOARCH + "/"
	start := time.Now()
	m, err := l.LoadFS(demoFiles, dir+"words.o", dir+"libhash.a")
	if err != nil {
		return err
	}
	fmt.Printf("Linked words.o and libhash.a into this process in %d µs.\n", time.Since(start).Microseconds())

	type digest struct{ Length, Hash uint32 }
	var (
		sortWords func(string) int32
		measure   func(string) digest
		mistaken  func(string) float64
	)
	if err := m.Bind("sort_words", &sortWords); err != nil {
		return err
	}
	if err := m.Bind("measure", &measure); err != nil {
		return err
	}
	const words = "tenon mortise dovetail"
	how := ", which uses qsort from the C library"
	if runtime.GOARCH == "mipsle" {
		how = "" // this port has none
	}
	fmt.Printf("  Go calls C:  sort_words(%q)%s\n", words, how)
	count := sortWords(words)
	result := measure("tenon")
	fmt.Printf("  Go calls C:  measure(\"tenon\") = {%d, %#x}, a struct by value\n", result.Length, result.Hash)
	refusal := m.Bind("fnv1a", &mistaken)
	if !errors.Is(refusal, tenon.ErrSignature) {
		return fmt.Errorf("a wrong type for fnv1a gave %w", cmp.Or(refusal, errors.New("no error")))
	}
	summary, _, _ := strings.Cut(refusal.Error(), "\n")
	_, mismatch, _ := strings.Cut(summary, tenon.ErrSignature.Error()+": ")
	fmt.Printf("  Bind refuses a wrong type for fnv1a: %s\n", mismatch)
	fmt.Printf("Sorted %s. Unloading the module runs its destructor.\n", text.Count(int(count), "word"))
	return m.Unload()
}

func demoBoard() error {
	l, err := tenon.New(tenon.WithMemory(tenon.Memory{Base: 0x20001000}))
	if err != nil {
		return err
	}
	defer l.Close()
	if _, err := l.LoadFS(demoFiles, "demo/cortex-m0/fnv1a.o"); err != nil {
		return err
	}
	image, err := l.Image(false)
	if err != nil {
		return err
	}
	fmt.Printf("Linked fnv1a.o for a Cortex-M0 board: an image of %d bytes, for its RAM at %#x.\n",
		image.Size, uint64(image.Base))
	return nil
}

//go:generate x86_64-linux-gnu-gcc -c -fno-ident -fno-pic -o demo/kmod/sensor.ko demo/kmod/sensor.c
//go:embed demo/kmod/sensor.ko
var demoModule []byte

func demoKernelVerdict() error {
	const (
		config = "CONFIG_X86_64=y\nCONFIG_SMP=y\nCONFIG_MODULE_UNLOAD=y\nCONFIG_MODVERSIONS=y\n"
		steady = `0x5c1e77a0 module_layout vmlinux EXPORT_SYMBOL
			0x92997ed8 _printk vmlinux EXPORT_SYMBOL
			0x6f03b2d9 i2c_del_driver drivers/i2c/i2c-core EXPORT_SYMBOL
			`
		transfer = " i2c_transfer drivers/i2c/i2c-core EXPORT_SYMBOL"
	)
	m, err := kmod.ParseModule("sensor.ko", demoModule)
	if err != nil {
		return err
	}
	var row []*kmod.Verdict
	for _, c := range []struct {
		release, crc string
		strict       bool
	}{
		{"6.1.0-1-demo", "0x1b2c44e0", false},
		{"6.1.0-2-demo", "0x90aa1f37", false},
		{"6.1.0-1-demo", "0x1b2c44e0", true},
	} {
		k := kmod.NewKernel(c.release, steady+c.crc+transfer, config)
		verdicts, err := k.Check([]*kmod.Module{m}, kmod.Options{Strict: c.strict})
		if err != nil {
			return err
		}
		v := &verdicts[0]
		v.Warnings, v.Unchecked = nil, nil // the strict row tells what is unchecked
		if c.strict {
			v.Kernel += ", --strict"
		}
		row = append(row, v)
	}
	return printResults(func(w io.Writer) {
		fmt.Fprintln(w, "\nWill a kernel module survive an update? Here are a made-up driver and two made-up kernels.")
		writeModuleVerdicts(w, row, false)
	})
}
