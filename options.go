package tenon

import "log/slog"

// An Option configures a [Loader].
type Option func(*options)

type options struct {
	libraries   []string
	libraryPath []string
	noSystem    bool
	finder      func(id string) (Source, error)
	provided    []string
	resident    []string // the ids of the modules in a Memory's hosts
	logger      *slog.Logger
	debugger    bool
	perf        bool
	newTarget   func(*Loader) (target, error)
}

// WithLibraries adds libraries as a linker's -l does: "z" finds libz.so or libz.a.
// A name that holds ".so" or a slash, or starts with a colon, is a file name.
func WithLibraries(names ...string) Option {
	return func(o *options) { o.libraries = append(o.libraries, names...) }
}

// WithLibraryPath adds folders to search, as -L does: for libraries before the
// system's folders, and for a module's dependencies after its own folder.
func WithLibraryPath(dirs ...string) Option {
	return func(o *options) { o.libraryPath = append(o.libraryPath, dirs...) }
}

// WithoutSystemLibraries leaves out the C library and its companions. Modules can
// then bind only to what the host has defined or loaded.
func WithoutSystemLibraries() Option { return func(o *options) { o.noSystem = true } }

// WithDependencyFinder replaces the search for a dependency that is not loaded yet.
// The id is an ERL id or a soname. For a soname, an error that matches
// [io/fs.ErrNotExist] leaves the library to the system.
func WithDependencyFinder(find func(id string) (Source, error)) Option {
	return func(o *options) { o.finder = find }
}

// WithProvided says that the host supplies some dependencies, by ERL id or soname, so that
// no file is looked for. Their symbols come from the host's definitions and libraries.
func WithProvided(ids ...string) Option {
	return func(o *options) { o.provided = append(o.provided, ids...) }
}

// WithLogger sets where the loader reports, at debug level, that a name is exported
// twice. The default is [slog.Default].
func WithLogger(logger *slog.Logger) Option { return func(o *options) { o.logger = logger } }

// WithDebugger shows each module to gdb, through its JIT interface. It keeps a copy
// of each object in memory. The Go program needs its symbol table, which go run and
// go test leave out.
func WithDebugger() Option { return func(o *options) { o.debugger = true } }

// WithPerfMap lists each module's functions in /tmp/perf-PID.map, where perf looks.
func WithPerfMap() Option { return func(o *options) { o.perf = true } }

// WithMemory makes the loader link for another machine's memory instead of this
// process. There are no system libraries there. See [Loader.Image].
func WithMemory(m Memory) Option {
	return func(o *options) { o.newTarget, o.noSystem = m.newTarget, true }
}

// LoadOptions adjust one call of [Loader.LoadWith].
type LoadOptions struct {
	// AllowPending lets references that nothing defines wait until a later module or
	// [Loader.Define] supplies them. ERL modules always have this.
	AllowPending bool
	// Address, unless it is 0, is where the first file's module goes.
	Address uint64
	// Roots are taken from the archives even if nothing refers to them, as with a
	// linker's -u, and archives are then never taken whole. The module's Lookup, Func
	// and Bind find a root even if it is hidden.
	Roots []string
	// Args follow the module's name in the arguments of a start function.
	Args []string
}
