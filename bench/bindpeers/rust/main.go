//go:build !cgo

package main

import "fmt"

func main() { fmt.Println(DistinctWords("A mortise and a tenon")) }
