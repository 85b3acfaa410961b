package tenon_test

import (
	"slices"
	"strings"
	"testing"

	"tenon/internal/testenv"
)

// layers is the table in docs/architecture.md. A package imports only later ones.
var layers = []string{
	"cmd/tenon", "kmod/weak", "kmod/relink", "kmod",
	"kmod/internal/relocs", "kmod/internal/usage", "kmod/internal/kernel", "kmod/internal/vmlinux",
	"kmod/internal/types",
	"kmod/internal/initramfs", "kmod/internal/dkms", "kmod/internal/depmod", "kmod/internal/rootfs",
	"kmod/internal/ko", "kmod/internal/modsig", "kmod/internal/unpack", "kmod/internal/verity",
	"flat", "stubs", ".",
	"bindgen", "bindgen/internal/gosource", "bindgen/internal/header", "bindgen/internal/cc",
	"bindrt", "internal/prelink", "internal/native/image",
	"internal/native/program", "internal/native", "internal/native/syslib",
	"internal/native/prototype", "internal/native/profile", "internal/native/gofunc",
	"internal/native/ccall", "internal/native/host", "internal/memory",
	"internal/hostfile", "internal/debuginfo",
	"internal/link", "internal/arch", "internal/cabi", "internal/symlist", "internal/cache",
	"internal/object", "internal/ledger", "internal/text", "internal/parallel",
}

// layerOf returns the layer of a package, or of the nearest folder above it.
func layerOf(pkg string) int {
	if pkg == "tenon" {
		return slices.Index(layers, ".")
	}
	if i := slices.Index(layers, strings.TrimPrefix(pkg, "tenon/")); i >= 0 {
		return i
	}
	return slices.IndexFunc(layers, func(layer string) bool { return strings.HasPrefix(pkg+"/", "tenon/"+layer+"/") })
}

func TestImportsPointDown(t *testing.T) {
	t.Setenv("CGO_ENABLED", "0") // with cgo, even crypto/x509 and archive/tar link the C library
	module := strings.TrimSpace(testenv.Run(t, "go", "list", "-m"))
	listing := testenv.Run(t, "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "./...")
	for line := range strings.Lines(strings.ReplaceAll(listing, module, "tenon")) { // in case of make rename
		names := strings.Fields(line)
		layer := layerOf(names[0])
		if layer < 0 {
			continue // examples, benchmarks and test helpers
		}
		portable := layer > 0 && layer < layerOf("tenon")
		for _, dependency := range names[1:] {
			own := dependency == "tenon" || strings.HasPrefix(dependency, "tenon/")
			needsLibc := strings.HasPrefix(dependency, "tenon/internal/native") ||
				strings.Contains(dependency, "purego")
			if own && layerOf(dependency) < layer || portable && needsLibc {
				t.Errorf("%s depends on %s", names[0], dependency)
			}
		}
	}
}
