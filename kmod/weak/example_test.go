package weak_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"tenon/kmod"
	"tenon/kmod/weak"
)

// A link is left behind by a module that has been deleted.
func ExampleNewPlan() {
	dir, err := os.MkdirTemp("", "root")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	kernel := filepath.Join(dir, "lib/modules/6.2")
	_ = os.MkdirAll(kernel+"/weak-updates", 0o755)
	_ = os.WriteFile(kernel+"/symvers", []byte("0x92997ed8\t_printk\tvmlinux\tEXPORT_SYMBOL\t\n"), 0o644)
	_ = os.Symlink("/lib/modules/6.1/extra/sensor.ko", kernel+"/weak-updates/sensor.ko")

	root, err := kmod.OpenRoot(dir)
	if err != nil {
		log.Panic(err)
	}
	plan, err := weak.NewPlan(root, weak.Options{})
	if err != nil {
		log.Panic(err)
	}
	for _, k := range plan.Kernels {
		for _, change := range k.Changes {
			fmt.Println(change.Action, change.Path)
		}
	}
	// Output: remove /lib/modules/6.2/weak-updates/sensor.ko
}

func ExampleUpdate() {
	root, err := kmod.OpenRoot("/mnt/image")
	if err != nil {
		log.Fatal(err)
	}
	plan, err := weak.Update(root, weak.Options{})
	if err == nil {
		err = plan.Err()
	}
	if err != nil {
		log.Fatal(err)
	}
	for _, k := range plan.Kernels {
		for _, p := range k.Modules {
			if p.State == weak.NeedsRebuild {
				fmt.Printf("%s lacks %s: %s\n", k.Release, p.Module, p.Reason)
			}
		}
	}
}
