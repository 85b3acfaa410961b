package bindgen

// The files to read, from the options, pkg-config and the compiler.

import (
	"cmp"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"tenon/bindgen/internal/cc"
	"tenon/internal/arch"
	"tenon/internal/link"
	"tenon/internal/native/syslib"
	"tenon/internal/object"
	"tenon/internal/prelink"
	"tenon/internal/text"
)

type inputs struct {
	// target is the bare compiler.
	target, compiler cc.Compiler
	files            object.Files
	opened           map[string]bool
	headers          []string
	objects          []link.Input
	shared           []*prelink.Library
	// offers tell what each of the user's files defines, in order.
	offers []func(symbol string) bool
}

func (in *inputs) defines(symbol string) bool {
	return slices.ContainsFunc(in.offers, func(defines func(string) bool) bool { return defines(symbol) })
}

func (in *inputs) isMain(symbol string) bool { return len(in.offers) > 0 && in.offers[0](symbol) }

// toolPrefix starts the names of the target's tools.
func (j *job) toolPrefix() string {
	if runtime.GOOS == "linux" && j.GOARCH == runtime.GOARCH {
		return ""
	}
	return j.arch.Triplet + "-"
}

func (j *job) readInputs() error {
	j.opened = map[string]bool{}
	if err := j.setUpCompiler(); err != nil {
		return err
	}
	for _, path := range j.Inputs {
		if err := j.addInput(path); err != nil {
			return err
		}
	}
	if len(j.headers) == 0 {
		return errors.New("no input is a header; its name must end in .h")
	}
	for _, name := range j.Libraries {
		if err := j.addLibrary(name); err != nil {
			return err
		}
	}
	return j.addImplied()
}

func (j *job) setUpCompiler() error {
	j.target = j.Compiler
	if prefix := j.toolPrefix(); len(j.target) == 0 && prefix != "" {
		j.target = cc.Compiler{prefix + "gcc"}
	} else if len(j.target) == 0 {
		j.target = cc.Compiler{"cc"}
	}
	sample, err := j.target.Compile("int sample;")
	if err != nil {
		return fmt.Errorf("generating for %s takes a C compiler, which Options.Compiler can name: %w", j.GOARCH, err)
	}
	if _, err := j.parse("the output of "+j.target[0], sample); err != nil {
		return err
	}
	j.compiler = slices.Concat(j.target, cc.Compiler{
		"-fPIC", "-fno-semantic-interposition", "-ffunction-sections", "-fdata-sections",
	})
	if !slices.ContainsFunc(j.target, func(flag string) bool { return strings.HasPrefix(flag, "-O") }) {
		j.compiler = j.compiler.With("-O2")
	}
	for _, dir := range j.IncludeDirs {
		j.compiler = j.compiler.With("-I", dir)
	}
	for _, definition := range j.Defines {
		j.compiler = j.compiler.With("-D", definition)
	}
	return j.askPkgConfig()
}

func (j *job) askPkgConfig() error {
	if len(j.PkgConfig) == 0 {
		return nil
	}
	tool := cc.Compiler{cmp.Or(os.Getenv("PKG_CONFIG"), j.toolPrefix()+"pkg-config")}
	if j.Static {
		tool = tool.With("--static")
	}
	cflags, _, err := tool.With("--cflags", "--").With(j.PkgConfig...).Run("")
	if err != nil {
		return err
	}
	j.compiler = j.compiler.With(splitFlags(cflags)...)
	libs, _, err := tool.With("--libs", "--").With(j.PkgConfig...).Run("")
	for _, flag := range splitFlags(libs) {
		if dir, ok := strings.CutPrefix(flag, "-L"); ok {
			j.LibraryDirs = append(slices.Clip(j.LibraryDirs), dir)
		} else if name, ok := strings.CutPrefix(flag, "-l"); ok {
			j.Libraries = append(slices.Clip(j.Libraries), name)
		} else if !strings.HasPrefix(flag, "-") {
			j.Inputs = append(slices.Clip(j.Inputs), flag)
		}
	}
	return err
}

// splitFlags splits what pkg-config prints, in which a backslash escapes the next character.
func splitFlags(line string) (flags []string) {
	var flag []byte
	for i := 0; i <= len(line); i++ {
		switch {
		case i+1 < len(line) && line[i] == '\\':
			i++
			flag = append(flag, line[i])
		case i < len(line) && line[i] > ' ':
			flag = append(flag, line[i])
		case flag != nil:
			flags, flag = append(flags, string(flag)), nil
		}
	}
	return flags
}

func (j *job) addInput(path string) error {
	switch filepath.Ext(path) {
	case ".h":
		j.headers = append(j.headers, path)
		return nil
	case ".c", ".cc", ".cpp", ".cxx", ".s", ".S":
		data, err := j.compiler.CompileFile(path)
		if err != nil {
			return err
		}
		return j.addBinary(path, data, false)
	}
	return j.addFile(path, false)
}

// systemLibraries are the files for the parts of the C and C++ libraries, in the order of a
// search. They are always the system's, and there whether or not they are named.
var systemLibraries = []struct{ name, file string }{
	{"c", syslib.Libc}, {"c", "libc_nonshared.a"}, {"gcc", "libgcc.a"}, {"m", syslib.Libm}, {"mvec", "libmvec.so.1"},
	{"pthread", "libpthread.so.0"}, {"dl", "libdl.so.2"}, {"rt", "librt.so.1"}, {"util", "libutil.so.1"},
	{"resolv", "libresolv.so.2"}, {"gcc_s", syslib.Libgcc}, {"stdc++", syslib.Libstdcxx},
	{"c", "ld-linux-x86-64.so.2"}, {"c", "ld-linux-aarch64.so.1"},
}

func (j *job) addImplied() error {
	for _, library := range systemLibraries {
		path := j.target.Locate(library.file)
		if path == "" && library.file == syslib.Libc {
			return fmt.Errorf("%s does not find %s; a package needs glibc", j.target[0], syslib.Libc)
		}
		if path == "" || strings.HasPrefix(library.file, "ld-") && !slices.Contains(j.libc().Needed, library.file) {
			continue
		}
		offered := j.offers
		if err := j.addFile(path, true); err != nil {
			return err
		}
		if !slices.Contains(j.Libraries, library.name) {
			j.offers = offered
		}
	}
	return nil
}

func (j *job) libc() *prelink.Library {
	return j.shared[slices.IndexFunc(j.shared, func(l *prelink.Library) bool { return l.Name == syslib.Libc })]
}

// addLibrary finds a library as -l does.
func (j *job) addLibrary(name string) error {
	for _, library := range systemLibraries {
		if library.name == name {
			return nil
		}
	}
	files := []string{"lib" + name + ".so", "lib" + name + ".a"}
	if exact, ok := strings.CutPrefix(name, ":"); ok {
		files = []string{exact}
	} else if j.Static {
		slices.Reverse(files)
	}
	dirs := j.LibraryDirs
	if j.toolPrefix() == "" { // the linker looks there, but the compiler does not say so
		dirs = append(slices.Clip(dirs), "/usr/local/lib")
	}
	path := syslib.In(dirs, files...)
	for i := 0; path == "" && i < len(files); i++ {
		path = j.target.Locate(files[i])
	}
	if path == "" {
		return fmt.Errorf("there is no %s for %s; name its folder with -L",
			text.Printable(strings.Join(files, " or ")), j.GOARCH)
	}
	return j.addFile(path, false)
}

func (j *job) addFile(path string, implied bool) error {
	if j.opened[filepath.Clean(path)] {
		return nil
	}
	j.opened[filepath.Clean(path)] = true
	m, err := j.files.Open(path)
	if err != nil {
		return err
	}
	listed := syslib.ScriptInputs(m.Data)
	if listed == nil {
		return j.addBinary(path, m.Data, implied)
	}
	for _, input := range listed {
		name, isLibrary := strings.CutPrefix(input, "-l")
		if beside := syslib.In([]string{""}, object.Beside(path, input)); beside != "" {
			err = j.addFile(beside, implied)
		} else if isLibrary {
			err = j.addLibrary(name)
		} else {
			err = j.addLibrary(":" + input)
		}
		if err != nil {
			return text.ErrorIn(path, "is a linker script: %w", err)
		}
	}
	return nil
}

// parse reads an ELF file for the target.
func (j *job) parse(name string, data []byte) (*object.File, error) {
	f, err := object.Parse(name, data)
	if err == nil && !j.arch.Runs(&f.Header) {
		err = f.Errorf("built for %s, expected %s", arch.Describe(&f.Header), j.arch.Name)
	}
	return f, err
}

func (j *job) addBinary(name string, data []byte, implied bool) error {
	defined := map[string]bool{}
	if object.IsArchive(data) {
		a, err := object.ParseArchive(name, data)
		if err != nil {
			return err
		}
		a.Open = j.files.MembersOf(name)
		j.objects = append(j.objects, link.Input{Name: name, Data: data, Open: a.Open})
		j.offers = append(j.offers, func(symbol string) bool { return defined[symbol] })
		return a.Definitions(func(symbol string, _ uint64) { defined[symbol] = true })
	}
	f, err := j.parse(name, data)
	if err != nil {
		return err
	}
	if f.Type == elf.ET_DYN {
		return j.addShared(f, implied)
	}
	symbols, err := f.Symbols(elf.SHT_SYMTAB)
	for i := symbols.FirstGlobal; i < symbols.Len(); i++ {
		if s := symbols.At(i); s.Section != object.SectionUndefined {
			defined[symbols.Name(s)] = true
		}
	}
	j.objects = append(j.objects, link.Input{Name: name, Data: data})
	j.offers = append(j.offers, func(symbol string) bool { return defined[symbol] })
	return err
}

func (j *job) addShared(f *object.File, implied bool) error {
	dynamic, err := f.Dynamic()
	if err != nil {
		return err
	}
	if dynamic.IsExecutable() && !syslib.IsRuntime(dynamic.Soname) {
		return f.Errorf("is an executable, expected a library")
	}
	library := &prelink.Library{Dynamic: dynamic, Name: cmp.Or(dynamic.Soname, filepath.Base(f.Name)), Implied: implied}
	if j.Embed && !syslib.IsRuntime(library.Name) {
		if dynamic.Soname == "" {
			return f.Errorf("has no soname, so it cannot be embedded; link it with -Wl,-soname,%s", library.Name)
		}
		library.Embedded = f.Data
	}
	j.shared = append(j.shared, library)
	j.offers = append(j.offers, func(symbol string) bool {
		_, _, ok := dynamic.Find(symbol)
		return ok
	})
	return nil
}
