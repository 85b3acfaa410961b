package flat

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tenon/internal/text"
)

// The versions of clang that are looked for.
const oldestClang, newClang, newestClang = 14, 18, 30

// findClang asks for each name, which is quicker than listing the folders on the PATH.
func (b *builder) findClang() (err error) {
	if b.clang = b.Compiler; b.clang != "" {
		return nil
	}
	var names []string
	for version := newestClang; version >= oldestClang; version-- {
		names = append(names, "clang-"+strconv.Itoa(version))
	}
	unversioned := 0
	if b.needsNewClang {
		unversioned = newestClang - newClang + 1
	}
	for _, name := range slices.Insert(names, unversioned, "clang") {
		if b.clang, err = exec.LookPath(name); err == nil {
			return nil
		}
	}
	return errors.New("sources need clang, and the PATH has neither clang nor clang-NN; " +
		"install it, or name it with Options.Compiler")
}

// blameOldClang adds to an error, which may be nil, that the compiler is too old for the
// target, if it is. What it says by itself gives no hint of that.
func (b *builder) blameOldClang(err error) error {
	if err == nil || b.clang == "" || !b.needsNewClang {
		return err
	}
	said, _ := exec.CommandContext(b.ctx, b.clang, "-dumpversion").Output()
	major, _, _ := strings.Cut(string(said), ".")
	if version, unknown := strconv.Atoi(major); unknown == nil && version < newClang {
		return fmt.Errorf("%w\n%s is version %d, and %s needs clang %d or later for all but simple code. "+
			"Install one, or name it with Options.Compiler",
			err, text.Printable(filepath.Base(b.clang)), version, b.triple, newClang)
	}
	return err
}
