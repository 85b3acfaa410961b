package main

import (
	_ "embed" // for the module
	"fmt"
	"io"

	"tenon/kmod"
)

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
	for _, k := range []*kmod.Kernel{
		kmod.NewKernel("6.1.0-1-demo", steady+"0x1b2c44e0"+transfer, config),
		kmod.NewKernel("6.1.0-2-demo", steady+"0x90aa1f37"+transfer, config),
	} {
		verdicts, err := k.Check([]*kmod.Module{m}, kmod.Options{})
		if err != nil {
			return err
		}
		row = append(row, &verdicts[0])
	}
	return printResults(func(w io.Writer) {
		fmt.Fprintln(w, "\nWill a kernel module survive an update? Here are a made-up driver and two made-up kernels.")
		writeModuleVerdicts(w, row, false)
	})
}
