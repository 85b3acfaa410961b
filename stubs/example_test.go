package stubs_test

import (
	"bytes"
	"fmt"
	"log"
	"os"

	"tenon/stubs"
)

func Example() {
	spec, err := stubs.Parse("zlib.stubs", []byte(`
		Module(libz, libz.so.1)
		Function(libz, compress)
		Function(libz, compressBound, ZLIB_1.2.0)`))
	if err != nil {
		log.Fatal(err)
	}
	archive, err := spec.Build(stubs.Options{Machine: "aarch64"})
	if err != nil {
		log.Fatal(err)
	}
	var file bytes.Buffer
	if _, err := archive.WriteTo(&file); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d stubs in %s", archive.Functions, file.Next(8))
	// Output: 2 stubs in !<arch>
}

func ExampleSpec_Limit() {
	spec, err := stubs.Parse("pad.c", []byte("Module(libScePad) Function(libScePad, scePadInit) Function(libScePad, scePadOpen)"))
	if err != nil {
		log.Fatal(err)
	}
	if err := spec.Limit([]string{"scePadOpen"}, nil); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s", spec.Text())
	// Output:
	// Module(libScePad)
	// Function(libScePad, scePadOpen)
}

func ExampleArchive_WriteVersionScript() {
	spec, err := stubs.Parse("libm.stubs", []byte(`
		Module(libm, /usr/lib/x86_64-linux-gnu/libm.so.6)
		Function(libm, cos, GLIBC_2.2.5)
		Function(libm, exp, GLIBC_2.29)
		OldVersion(libm, exp, GLIBC_2.2.5)`))
	if err != nil {
		log.Fatal(err)
	}
	archive, err := spec.Build(stubs.Options{Export: true})
	if err != nil {
		log.Fatal(err)
	}
	if err := archive.WriteVersionScript(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// GLIBC_2.2.5 {
	// global:
	// 	"cos";
	// local:
	// 	__start_tenon_*;
	// 	__stop_tenon_*;
	// };
	// GLIBC_2.29 {
	// global:
	// 	"exp";
	// };
}
