package tenon_test

import (
	"fmt"
	"log"
	"runtime"

	"tenon"
)

// The files are those that tenon demo embeds.
func Example() {
	l, err := tenon.New()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()
	if err := l.Define("report", func(line string) { fmt.Println(line) }); err != nil {
		log.Fatal(err)
	}
	dir := "cmd/tenon/demo/" + runtime.GOARCH
	m, err := l.Load(dir+"/words.o", dir+"/libhash.a")
	if err != nil {
		log.Fatal(err)
	}
	var sortWords func(string) int32
	if err := m.Bind("sort_words", &sortWords); err != nil {
		log.Fatal(err)
	}
	fmt.Println(sortWords("tenon mortise"), "words")
	// Output:
	// 1. mortise   d946c5d6
	// 2. tenon     cca6c91d
	// 2 words
	// goodbye
}

// A loader for another machine's memory gives an image instead of running anything.
func ExampleWithMemory() {
	l, err := tenon.New(tenon.WithMemory(tenon.Memory{Base: 0x200000}))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := l.Load("cmd/tenon/demo/mipsle/libhash.a"); err != nil {
		log.Fatal(err)
	}
	image, err := l.Image(false)
	if err != nil {
		log.Fatal(err)
	}
	hash := image.Modules[0].Symbols[0]
	fmt.Printf("%s: %s at %#x\n", image.Machine, hash.Name, hash.Address)
	// Output: mipsel (o32): fnv1a at 0x201000
}
