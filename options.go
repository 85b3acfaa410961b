package tenon

// An Option configures a [Loader].
type Option func(*options)

type options struct {
	libraries   []string
	libraryPath []string
	noSystem    bool
}

// WithLibraries adds libraries as a linker's -l does: "z" finds libz.so or libz.a.
// A name that holds ".so" or a slash, or starts with a colon, is a file name.
func WithLibraries(names ...string) Option {
	return func(o *options) { o.libraries = append(o.libraries, names...) }
}

// WithLibraryPath adds folders to search before the system's, as -L does.
func WithLibraryPath(dirs ...string) Option {
	return func(o *options) { o.libraryPath = append(o.libraryPath, dirs...) }
}

// WithoutSystemLibraries leaves out the C library and its companions. Modules can
// then bind only to what the host has defined or loaded.
func WithoutSystemLibraries() Option { return func(o *options) { o.noSystem = true } }
