package flat

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"tenon/internal/ledger"
	"tenon/internal/link"
	"tenon/internal/object"
	"tenon/internal/parallel"
	"tenon/internal/text"
)

const (
	// A freestanding compiler calls only what the source does: printf stays printf.
	commonFlags = "-c -O2 -ffreestanding -fno-stack-protector -fno-asynchronous-unwind-tables -fno-unwind-tables -Qunused-arguments"
	// Only a hosted main returns 0 from its end. The rest keeps all else freestanding.
	mainFlags = "-fhosted -fno-builtin -D__STDC_HOSTED__=0 " +
		"-Wno-builtin-macro-redefined -Wno-macro-redefined -Wno-main -Wno-main-return-type"
	elfFlags = "-fPIC -fvisibility=hidden -fno-emulated-tls"
	// The entry's type comes from its debug information. The rest makes the tracking of
	// variables, which is the slow part, cheap. Turning it off altogether can crash clang.
	debugFlags = "-gdwarf-4 -glldb -gno-column-info -mllvm -experimental-debug-variable-locations=false " +
		"-mllvm -livedebugvalues-input-bb-limit=0 -mllvm -livedebugvalues-input-dbg-value-limit=0"
)

// Compile compiles one source as [Build] would, and returns an ELF object for it.
func Compile(options Options, source string) ([]byte, error) {
	return CompileContext(context.Background(), options, source)
}

// CompileContext is [Compile], but once ctx is done it kills the compiler and returns ctx's error.
func CompileContext(ctx context.Context, options Options, source string) ([]byte, error) {
	b, err := newBuilder(ctx, options)
	if err != nil {
		return nil, err
	}
	if !isSource(source) {
		return nil, text.ErrorIn(source, "not a source file, expected a name that ends in .c, .S or .s")
	}
	in := link.Input{Name: source}
	err = b.compileAll([]*link.Input{&in})
	return in.Data, b.blameOldClang(err)
}

func isSource(path string) bool {
	return slices.Contains([]string{".c", ".S", ".s"}, filepath.Ext(path))
}

// compiler runs clang for one build.
type compiler struct {
	*builder
	// dir holds the headers.
	dir   string
	flags []string
}

// compileAll fills in each source's Data.
func (b *builder) compileAll(sources []*link.Input) (err error) {
	if len(sources) == 0 {
		return nil
	}
	if err := b.findClang(); err != nil {
		return err
	}
	c := &compiler{builder: b}
	files := rulesFor(c.Context).files()
	files[stampHeader] = c.stampSource()
	var release func()
	if c.dir, release, err = installHeaders(files); err != nil {
		return err
	}
	defer release()
	c.chooseFlags()

	messages, failures := make([]bytes.Buffer, len(sources)), make([]error, len(sources))
	parallel.For(len(sources), func(i int) {
		ledger.Read(sources[i].Name)
		failures[i] = ledger.Compiling(func(flags []string) (err error) {
			own := *c
			own.flags = append(flags, c.flags...)
			sources[i].Data, err = own.compile(sources[i].Name, &messages[i])
			return err
		})
	})
	if err := b.ctx.Err(); err != nil {
		return err
	}
	for i, source := range sources {
		said := strings.ReplaceAll(messages[i].String(), c.dir+string(filepath.Separator), "")
		if failures[i] != nil {
			failures[i] = errors.New(strings.TrimSpace(fmt.Sprintf("%s: %v\n%s", text.Printable(source.Name), failures[i], said)))
		} else if b.Warnings != nil && said != "" {
			_, _ = io.WriteString(b.Warnings, said)
		}
	}
	return errors.Join(failures...)
}

// chooseFlags settles the flags that all sources share.
func (c *compiler) chooseFlags() {
	c.flags = append(strings.Fields(commonFlags+" "+c.target.flags), "-fdebug-prefix-map="+c.dir+"=tenon",
		"-I", filepath.Join(c.dir, refusedFolder), "-idirafter", filepath.Join(c.dir, ownFolder))
	if c.Context == Kernel {
		c.flags = slices.Concat(c.flags, strings.Fields(c.kernelFlags), []string{"-D__NEVERC_DYNCODE_KERNEL__=1"})
	}
	if c.Context == Kernel || !c.systemHeaders {
		c.flags = append(c.flags, "-nostdlibinc")
	}
	c.flags = append(c.flags, c.CompilerFlags...)
}

// compile asks for debug information, which takes time, only where the entry is.
func (c *compiler) compile(source string, messages *bytes.Buffer) ([]byte, error) {
	content, err := os.ReadFile(source)
	if pathError, ok := errors.AsType[*os.PathError](err); ok {
		return nil, pathError.Err
	}
	mentionsBest := bytes.Contains(content, []byte(c.entries[0]))
	guess := entryFlags{debug: len(c.inputs) == 1 || mentionsBest}
	if slices.Contains(c.entries, otherEntry) && (!mentionsBest || c.entries[0] == otherEntry) {
		guess.isMain = bytes.Contains(content, []byte(" main("))
		guess.debug = guess.debug || guess.isMain
	}
	data, err := c.runForEntry(source, guess, messages)
	if err != nil {
		return nil, c.explain(err)
	}
	f, err := object.Parse(source, data)
	if err != nil {
		return nil, err
	}
	found := slices.IndexFunc(c.entries, func(name string) bool {
		_, ok := f.Definition(name)
		return ok
	})
	if found < 0 || guess.debug && (guess.isMain || c.entries[found] != otherEntry) {
		return data, nil
	}
	messages.Reset() // a macro or an #include hid the entry
	data, err = c.runForEntry(source, entryFlags{debug: true, isMain: c.entries[found] == otherEntry}, messages)
	return data, c.explain(err)
}

// entryFlags is what a source needs if it has the entry.
type entryFlags struct{ debug, isMain bool }

// runForEntry also takes a main with parameters of its own, which a hosted compiler refuses.
func (c *compiler) runForEntry(source string, entry entryFlags, messages *bytes.Buffer) ([]byte, error) {
	data, err := c.run(source, entry, messages)
	if err == nil || !entry.isMain {
		return data, err
	}
	messages.Reset()
	return c.run(source, entryFlags{debug: entry.debug}, messages)
}

func (c *compiler) run(source string, entry entryFlags, messages *bytes.Buffer) ([]byte, error) {
	if strings.HasPrefix(source, "-") || strings.HasPrefix(source, "@") {
		source = "./" + source
	}
	flags := c.flags
	if filepath.Ext(source) == ".c" {
		flags = slices.Concat(flags, []string{"-include", filepath.Join(c.dir, stampHeader)})
		if entry.isMain {
			flags = append(flags, strings.Fields(mainFlags)...)
		}
		if entry.debug {
			flags = append(flags, strings.Fields(debugFlags)...)
		}
		if c.retarget != nil {
			return c.runThroughIR(flags, source, messages)
		}
	}
	return c.command(messages, c.elf, strings.Fields(elfFlags), flags, []string{source}).Output()
}

// command returns a run of clang that writes to its standard output.
func (c *compiler) command(messages io.Writer, triple string, flags ...[]string) *exec.Cmd {
	args := append([]string{"--target=" + triple, "-o", "-"}, slices.Concat(flags...)...)
	cmd := exec.CommandContext(c.ctx, c.clang, args...)
	// __DATE__ and __TIME__ must not change the image.
	cmd.Env = append(os.Environ(), "SOURCE_DATE_EPOCH="+cmp.Or(os.Getenv("SOURCE_DATE_EPOCH"), "0"))
	cmd.Stderr = messages
	return cmd
}

func (c *compiler) explain(err error) error {
	if _, ran := errors.AsType[*exec.ExitError](err); ran {
		return fmt.Errorf("%s failed (%w)", text.Printable(filepath.Base(c.clang)), err)
	}
	return err
}
