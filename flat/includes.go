package flat

import (
	"embed"
	"fmt"
	"hash/fnv"
	"maps"
	"path/filepath"
	"slices"
	"strconv"

	"tenon/internal/cache"
	"tenon/internal/ledger"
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
			reason: "is for programs, and this is kernel context; " +
				"declare what the host offers, or build with Options.Context user",
		}
	}
	return headerRules{
		own:     []string{"stdio.h", "stdlib.h", "string.h"},
		refused: []string{kernelHeader},
		reason:  "is for kernel context; build with Options.Context kernel",
	}
}

// The folders below that of the headers.
const refusedFolder, ownFolder = "refused", "include"

// files returns the content of each header, by its path.
func (r headerRules) files() map[string][]byte {
	files := map[string][]byte{}
	for _, name := range r.refused {
		files[refusedFolder+"/"+name] = fmt.Appendf(nil, "#line 1 \"<%s>\"\n#error \"<%[1]s> %s\"\n", name, r.reason)
	}
	for _, name := range r.own {
		files[ownFolder+"/"+name], _ = headers.ReadFile("include/" + name)
	}
	return files
}

// installHeaders returns a folder that has the files, and a function to call after their
// use. It is in the user's cache if that can be written, since making and removing it
// takes a tenth as long as compiling a small source.
func installHeaders(files map[string][]byte) (dir string, release func(), err error) {
	if base, err := cache.Dir("headers"); err == nil {
		sum := fnv.New64a()
		for _, name := range slices.Sorted(maps.Keys(files)) {
			fmt.Fprintf(sum, "%s\x00%s\x00", name, files[name])
		}
		dir = filepath.Join(base, strconv.FormatUint(sum.Sum64(), 16))
		if cache.Mend(dir, files) == nil {
			return dir, func() {}, nil
		}
	}
	if dir, release, err = ledger.TemporaryFolder("tenon-flat"); err != nil {
		return "", nil, err
	}
	if err = cache.Mend(dir, files); err != nil {
		release()
	}
	return dir, release, err
}
