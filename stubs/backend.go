package stubs

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"tenon/internal/arch"
	"tenon/internal/text"
)

// Options says how stubs do their work. The zero value binds with dlopen.
type Options struct {
	// Machine is "x86-64" or "aarch64". The default is that of the libraries and
	// objects that the Spec has read, or failing those this computer's.
	Machine string
	Backend Backend
	// Load and Lookup name the program's functions for the Custom back end:
	//
	//	void *load(const char *file);
	//	void *lookup(void *handle, const char *name, const char *version);
	Load, Lookup string

	// Export makes the stubs visible to other modules, for a shim library. The archive then
	// has the old versions of functions too, and loads a library that was read by an
	// absolute path from there, since its soname may be the shim's.
	Export bool

	// DirectSyscalls makes FunctionOrSyscall a Syscall rather than a Function.
	DirectSyscalls bool
	// SyscallHeader is the path of a syscall.h or unistd.h with the calls' numbers.
	SyscallHeader string
	// SyscallABI is "linux" or "freebsd". The default follows the header.
	SyscallABI string
}

// Backend is a way of loading a module and finding its functions.
type Backend string

// The back ends.
const (
	Dlopen  Backend = "dlopen"  // dlopen and dlvsym; the default
	Custom  Backend = "custom"  // Options.Load and Options.Lookup
	Console Backend = "console" // sceKernelLoadStartModule and sceKernelDlsym
)

// file returns the name under which the back end loads a module.
func (b Backend) file(m *module) string {
	name := cmp.Or(m.file, m.name)
	base, isSharedObject := stem(name)
	switch {
	case b == Console && isSharedObject:
		return base + ".sprx"
	case m.file != "" || isSharedObject || strings.HasSuffix(name, ".sprx"):
		return name
	case b == Console:
		return name + ".sprx"
	}
	return name + ".so"
}

// file returns the name under which the stubs load a module.
func (o *Options) file(m *module) string {
	if o.Export && m.path != "" && o.Backend != Console {
		return m.path
	}
	return o.Backend.file(m)
}

// binding is what a back end puts into an archive.
type binding struct {
	// members are the parts of the resolver.
	members []string
	// These are the symbols in a module's struct backend.
	platform, load, lookup string
	// unload gives back a reference that load took.
	unload string
	// needs are the functions that it calls, which must not lead back to it.
	needs []string
	// optional are those that it calls unless a slot has their name.
	optional []string
}

func (o *Options) binding(m *machine) (binding, error) {
	backend := cmp.Or(o.Backend, Dlopen)
	if (backend == Custom) != (o.Load != "") || (backend == Custom) != (o.Lookup != "") {
		return binding{}, errors.New("the custom back end needs both a load and a lookup function, and the others take neither")
	}
	prefix := resolverPrefix + string(backend)
	b := binding{members: []string{"enter.o", "bind.o"}, platform: prefix + "_platform", load: prefix + "_load", lookup: prefix + "_lookup"}
	b.unload = resolverPrefix + "keep_loaded"
	b.optional = []string{
		"__errno_location", "__error", "pthread_self", "usleep", "write", "abort",
		"sceKernelDlsym", "sceKernelLoadStartModule",
	}
	switch backend {
	case Dlopen:
		b.members = append(b.members, "dlopen.o")
		b.unload, b.optional = "dlclose", nil
		b.needs = []string{
			"dlopen", "dlsym", "dlvsym", "dlclose", "dlerror",
			"__errno_location", "pthread_self", "syscall", "write", "abort",
		}
	case Custom:
		if !text.IsIdentifier(o.Load, "") || !text.IsIdentifier(o.Lookup, "") {
			return b, fmt.Errorf("%s and %s must be names of C functions", brief(o.Load), brief(o.Lookup))
		}
		b.members = append(b.members, "custom.o")
		b.load, b.lookup, b.needs = o.Load, o.Lookup, []string{o.Load, o.Lookup}
	case Console:
		if m.Arch != arch.X86_64 {
			return b, fmt.Errorf("the console back end is for x86-64, not %s", m.Name)
		}
		b.members = append(b.members, "custom.o", "console.o")
	default:
		return b, fmt.Errorf("unknown back end %s; there are dlopen, custom and console", brief(string(backend)))
	}
	if m.Arch == arch.AArch64 {
		b.needs = append(b.needs, "getauxval")
	}
	return b, nil
}

func (s *Spec) chooseMachine(o *Options) (*machine, error) {
	name := o.Machine
	switch {
	case name != "":
	case s.machine != nil:
		name = s.machine.Name
	case runtime.GOARCH == "arm64" && o.Backend != Console:
		name = "arm64"
	default:
		name = "amd64"
	}
	for _, m := range machines() {
		if name != m.Name && name != m.goarch && name != m.uname {
			continue
		}
		if s.machine != nil && s.machine != m.Arch {
			return nil, fmt.Errorf("%s is for %s, not %s", text.Printable(s.machineFrom), s.machine.Name, m.Name)
		}
		return &m, nil
	}
	return nil, fmt.Errorf("unknown machine %s; there are x86-64 and aarch64", brief(name))
}
