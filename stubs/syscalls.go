package stubs

import (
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
	abi    string
}

func readSyscalls(o *Options, m *machine) (*syscallTable, error) {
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
	t := &syscallTable{header: text.Printable(o.SyscallHeader), macros: macros, abi: o.SyscallABI}

	// Numbers for another machine would run the wrong calls.
	if write, err := macros.Value("__NR_write"); err == nil && write != m.linuxWrite {
		return nil, fmt.Errorf("%s is not for Linux on %s: it gives write the number %d, not %d", t.header, m.Name, write, m.linuxWrite)
	}
	switch t.abi {
	case "linux", "freebsd":
	case "":
		t.abi = t.impliedABI(o.Backend, m)
		if t.abi == "" {
			return nil, fmt.Errorf("%s does not show whether it is for Linux or FreeBSD; "+
				"say which with Options.SyscallABI", t.header)
		}
	default:
		return nil, fmt.Errorf("unknown system call convention %s; there are linux and freebsd", brief(t.abi))
	}
	return t, nil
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
	name := text.Printable(f.name)
	for _, macro := range []string{"SYS_" + f.name, "__NR_" + f.name} {
		if !t.macros.Defined(macro) {
			continue
		}
		number, err := t.macros.Value(macro)
		if err == nil && (number < 0 || number > math.MaxInt32) {
			err = fmt.Errorf("%d is out of range", number)
		}
		if err != nil {
			return 0, f.at.errorf("%s gives the system call %s no number: %s: %v", t.header, name, macro, err)
		}
		return uint32(number), nil
	}
	return 0, f.at.errorf("unknown system call %s: %s defines neither SYS_%[1]s nor __NR_%[1]s", name, t.header)
}
