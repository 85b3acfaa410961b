package flat

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

//go:embed include
var headers embed.FS

const kernelHeader = "neverc/dyncode/kernel.h"

// headerRules is what one context lets a source include, besides the compiler's
// own freestanding headers and those on the user's -I path.
type headerRules struct {
	// own are files below include/.
	own []string
	// refused are names that give an #error, whatever the -I path holds.
	refused []string
	reason  string
}

func rulesFor(context Context) headerRules {
	if context == Kernel {
		return headerRules{
			own:     []string{kernelHeader, "stdlib.h", "string.h"},
			refused: []string{"windows.h", "Windows.h", "unistd.h", "fcntl.h", "sys/stat.h", "sys/mman.h"},
			reason:  "is for programs, and this is kernel context; declare what the host offers, or build with --context user",
		}
	}
	return headerRules{
		own:     []string{"stdio.h", "stdlib.h", "string.h"},
		refused: []string{kernelHeader},
		reason:  "is for kernel context; build with --context kernel",
	}
}

// write puts the headers in two folders below dir, and returns those.
func (r headerRules) write(dir string) (refused, own string, err error) {
	refused, own = filepath.Join(dir, "refused"), filepath.Join(dir, "include")
	files := map[string][]byte{}
	for _, name := range r.refused {
		files[filepath.Join(refused, name)] = fmt.Appendf(nil, "#line 1 \"<%s>\"\n#error \"<%[1]s> %s\"\n", name, r.reason)
	}
	for _, name := range r.own {
		if files[filepath.Join(own, name)], err = fs.ReadFile(headers, "include/"+name); err != nil {
			return "", "", err
		}
	}
	for path, content := range files {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			err = os.WriteFile(path, content, 0o600)
		}
		if err != nil {
			return "", "", err
		}
	}
	return refused, own, nil
}
