package flat_test

import (
	"fmt"
	"log"

	"tenon/flat"
)

func ExampleBuild() {
	image, err := flat.Build(flat.Options{Target: "aarch64-linux-android", Context: flat.Kernel}, "../examples/flat/plugin.c")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(image.Entry.Signature)
	for _, i := range image.Imports {
		fmt.Println(i.Hash, i.Name)
	}
}

func ExampleHashOf() {
	fmt.Println(flat.HashOf("foobar"))
	fmt.Println(flat.HashOf("__foobar"))
	// Output:
	// 0x85944171f73967e8
	// 0x85944171f73967e8
}
