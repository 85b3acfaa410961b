package relink_test

import (
	"errors"
	"fmt"
	"log"
	"os"

	"tenon/kmod"
	"tenon/kmod/relink"
)

func ExamplePrepare() {
	module, err := kmod.OpenModule("../../cmd/tenon/demo/kmod/sensor.ko")
	if err != nil {
		log.Fatal(err)
	}
	kernel := kmod.NewKernel("6.1.0-1", `
		0x5c1e77a0 module_layout vmlinux EXPORT_SYMBOL
		0x92997ed8 _printk vmlinux EXPORT_SYMBOL
		0x6f03b2d9 i2c_del_driver vmlinux EXPORT_SYMBOL
		0x1b2c44e0 i2c_transfer vmlinux EXPORT_SYMBOL`, "")
	result, err := relink.Prepare(module, kernel, kmod.StrategyExported, relink.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Info.Strategy, result.Changed)
	// Output: exported true
}

func ExampleRelink() {
	root, err := kmod.OpenRoot("/")
	if err != nil {
		log.Fatal(err)
	}
	kernel, err := root.Kernel("6.1.0-60-amd64")
	if err != nil {
		log.Fatal(err)
	}
	module, err := kmod.OpenModule("prepared/census.ko")
	if err != nil {
		log.Fatal(err)
	}
	result, err := relink.Relink(module, kernel, relink.Options{})
	if errors.Is(err, relink.ErrMisfit) {
		log.Fatal("it needs a rebuild: ", err)
	} else if err != nil {
		log.Fatal(err)
	}
	for _, s := range result.Info.Symbols {
		fmt.Println(s.Name, s.State, s.Reason)
	}
	if err := os.WriteFile("census.ko", result.Data, 0o644); err != nil {
		log.Fatal(err)
	}
}
