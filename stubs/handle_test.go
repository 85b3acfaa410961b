//go:build linux && amd64

package stubs_test

import (
	"testing"

	"tenon/stubs"
)

func (c *toolchain) buildEditions() {
	c.cc("-shared -fPIC -DEDITION=1 -o libone.so edition.c")
	c.cc("-shared -fPIC -DEDITION=2 -o libtwo.so edition.c")
}

func TestHandlesAndResets(t *testing.T) {
	eachToolchain(t, func(c *toolchain) {
		c.buildEditions()
		c.write("libedition.def", "EXPORTS\nedition\ncount\nfarewell\nnovelty\n")
		const want = "[1][-1][2][-2] handles\n[1]still open[-1][1]still open[-1][2][-2]"

		c.stubs(stubs.Options{}, "libedition.def")
		c.cc("-o hidden handles.c stubs.a")
		c.expect("hidden", want, "")

		c.stubs(stubs.Options{Backend: stubs.Custom, Load: "load", Lookup: "lookup"}, "libedition.def")
		c.cc("-o custom handles.c stubs.a")
		c.expect("custom", want, "")

		// The constructor's call takes a second reference, which a reset must give back too.
		c.stubs(stubs.Options{Export: true}, "libedition.def")
		c.cc("-o exported -DEXPORTED -rdynamic handles.c" + whole)
		c.expect("exported", want, "")
	})
}

func TestHandlesWithThreads(t *testing.T) {
	eachToolchain(t, func(c *toolchain) {
		c.buildEditions()
		c.stubs(stubs.Options{}, "libone.so")
		c.cc("-o switch switch.c stubs.a -Wl,--wrap=dlopen,--wrap=dlsym")
		c.expect("switch", "[1][2][-1][-2]", "")
	})
}
