// Package relink lets a kernel module use symbols that its kernel does not export,
// or exports in some builds only, and carries it from one build to the next.
//
// Prepare is the step after kbuild. It applies a [kmod.Strategy], records what the
// module imports, and binds it for the kernel that it was built for. Relink binds a
// prepared module for another kernel, any number of times. Load binds for the running
// kernel, and loads.
//
// An unexported symbol is bound as a distance from an exported one, which holds
// under KASLR. A guard runs ahead of the module's init function, and fails with
// ENOEXEC on any other build. Whether a module fits is [kmod.Kernel.Check]'s verdict:
// no CRC or vermagic is ever changed, and no export that the kernel would deny to a
// module is bound by address.
//
// All but Load work on any system. Binding by address is for x86-64 and arm64 modules.
package relink

//go:generate sh guard/build.sh
