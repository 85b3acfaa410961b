//go:build !cgo

package main

import "fmt"

func main() {
	doc := XmlReadMemory(document, int32(len(document)), "a.xml", encoding, 0)
	fmt.Println(XmlChildElementCount(XmlDocGetRootElement(doc)))
}
