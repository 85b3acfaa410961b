package main

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"tenon/internal/testenv"
)

func init() {
	// fakeko FILE LINE...: builds a module for release 6.1.0-1 from the macros of the
	// demo's module.h. It is named after the file, and GPL unless $LICENSE is set.
	scriptCommands["fakeko"] = func(ts *testscript.TestScript, _ bool, args []string) {
		name := strings.TrimSuffix(filepath.Base(args[0]), ".ko")
		license := ts.Getenv("LICENSE")
		if license == "" {
			license = "GPL"
		}
		source := `MODULE("` + name + `", "6.1.0-1 SMP modversions ", "` + license + `"); VERSION(module_layout, 1);` + strings.Join(args[1:], ";") + ";"
		ts.Check(os.MkdirAll(filepath.Dir(ts.MkAbs(args[0])), 0o755))
		ts.Check(os.WriteFile(ts.MkAbs("fake.c"), []byte(source), 0o644))
		ts.Check(ts.Exec("gcc", "-c", "-fno-pic", "-include", filepath.Join(testenv.Root(), "cmd/tenon/demo/kmod/module.h"), "-o", args[0], "fake.c"))
	}
}
