package stubs

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"tenon/internal/text"
	"tenon/stubs/internal/cpp"
)

// syscallTable is what a header says about a kernel.
type syscallTable struct {
	header string
	macros *cpp.Macros
	abi    string // once it is known
}

func readSyscalls(o *Options, m *machine) (*syscallTable, error) {
	if o.SyscallHeader == "" { // a specification may give the numbers itself
		return &syscallTable{macros: new(cpp.Macros)}, nil
	}
	// A header may be in include, include/sys or include/x86_64-linux-gnu/sys.
	var search []string
	for _, up := range []string{".", "..", "../.."} {
		dir := filepath.Join(filepath.Dir(o.SyscallHeader), up)
		search = append(search, filepath.Join(dir, m.uname+"-linux-gnu"), dir)
	}
	macros, err := cpp.Read(o.SyscallHeader, search, map[string]string{"__" + m.uname + "__": "1", "__LP64__": "1", "__BITS_PER_LONG": "64"})
	if err != nil {
		return nil, err
	}
	t := &syscallTable{header: text.Printable(o.SyscallHeader), macros: macros}

	// Numbers for another machine would run the wrong calls.
	if write, err := macros.Value("__NR_write"); err == nil && write != m.linuxWrite {
		return nil, fmt.Errorf("%s is not for Linux on %s: it gives write the number %d, not %d", t.header, m.Name, write, m.linuxWrite)
	}
	return t, nil
}

// convention returns "linux" or "freebsd".
func (t *syscallTable) convention(o *Options, m *machine) (string, error) {
	if t.abi == "" {
		t.abi = cmp.Or(o.SyscallABI, t.impliedABI(o.Backend, m))
	}
	switch t.abi {
	case "linux", "freebsd":
		return t.abi, nil
	case "":
		return "", fmt.Errorf("%s does not show whether it is for Linux or FreeBSD; say which with Options.SyscallABI",
			cmp.Or(t.header, "a system call's number"))
	}
	return "", fmt.Errorf("unknown system call convention %s; there are linux and freebsd", brief(t.abi))
}

// impliedABI returns "" rather than guess: with the wrong one, errors pass for results.
func (t *syscallTable) impliedABI(backend Backend, m *machine) string {
	const freebsdWrite = 4
	for name := range t.macros.Names() {
		if strings.HasPrefix(name, "__NR_") {
			return "linux"
		}
	}
	switch write, err := t.macros.Value("SYS_write"); {
	case err == nil && write == m.linuxWrite:
		return "linux"
	case err == nil && write == freebsdWrite, backend == Console:
		return "freebsd"
	}
	return ""
}

func (t *syscallTable) number(f *function) (uint32, error) {
	source := f.alias
	for _, prefix := range []string{"SYS_", "__NR_"} {
		if source == "" && t.macros.Defined(prefix+f.name) {
			source = prefix + f.name
		}
	}
	number, err := t.macros.Value(source)
	switch {
	case err == nil && (number < 0 || number > math.MaxInt32):
		return 0, f.at.errorf("the system call %v has the number %d, which is out of range", f, number)
	case err == nil:
		return uint32(number), nil
	case t.header == "":
		return 0, f.at.errorf("the system call %v needs a number; "+
			"name a syscall.h or unistd.h with Options.SyscallHeader", f)
	case source == "":
		return 0, f.at.errorf("unknown system call %v: %s defines neither SYS_%[1]v nor __NR_%[1]v", f, t.header)
	}
	return 0, f.at.errorf("%s gives the system call %v no number: %s: %v", t.header, f, text.Printable(source), err)
}
