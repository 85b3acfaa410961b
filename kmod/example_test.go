package kmod_test

import (
	"fmt"
	"log"

	"tenon/kmod"
)

func ExampleKernel_Check() {
	module, err := kmod.OpenModule("../cmd/tenon/demo/kmod/sensor.ko")
	if err != nil {
		log.Fatal(err)
	}
	kernel := kmod.NewKernel("6.1.0-2", `
		0x5c1e77a0 module_layout vmlinux EXPORT_SYMBOL
		0x92997ed8 _printk vmlinux EXPORT_SYMBOL
		0x6f03b2d9 i2c_del_driver vmlinux EXPORT_SYMBOL
		0x90aa1f37 i2c_transfer vmlinux EXPORT_SYMBOL`, "")
	verdicts, err := kernel.Check([]*kmod.Module{module}, kmod.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, p := range verdicts[0].Problems {
		fmt.Println(verdicts[0].Errno, p.Symbol, p.Message)
	}
	// Output: EINVAL i2c_transfer wants 0x1b2c44e0, vmlinux has 0x90aa1f37
}

func ExampleRoot_CheckFiles() {
	root, err := kmod.OpenRoot("/")
	if err != nil {
		log.Fatal(err)
	}
	kernels, err := root.Kernels() // all that are installed
	if err != nil {
		log.Fatal(err)
	}
	byKernel, err := root.CheckFiles(kernels, []string{"/opt/vendor/modules"}, kmod.Options{})
	if err != nil {
		log.Fatal(err)
	}
	for _, verdicts := range byKernel {
		for _, v := range verdicts {
			fmt.Println(v.Kernel, v.Module, v.Loads, v.Errno)
		}
	}
}

func ExampleRoot_Gate() {
	root, err := kmod.OpenRoot("/")
	if err != nil {
		log.Fatal(err)
	}
	matrix, err := root.Gate([]string{"kernels"}, []string{"dist"}, kmod.GateOptions{Any: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(matrix.Markdown())
	if !matrix.Fits() {
		log.Fatal("the driver is not ready for release")
	}
}
