package stubs

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"io"
	"slices"
	"strconv"
	"strings"

	"tenon/internal/object"
	"tenon/internal/text"
)

// Archive is a static library of stubs, ready to be written.
//
// Each hidden stub is a member of its own. So a program carries only the stubs that it uses,
// and a name that it defines itself is not touched: merely linking a hidden stub of
// that name would hide the program's definition too.
type Archive struct {
	// Functions and Syscalls count the stubs.
	Functions, Syscalls int
	// LeftOut lists the symbols that have no stub.
	LeftOut []Omission

	members       []object.OutputMember
	modules       []string // their identifiers in the header
	moduleSymbols map[*module]string
	functions     []*function // those that bind
	moulds        []*mould    // one for each of the functions, if those are the last members
}

// builder holds what Build needs on the way.
type builder struct {
	Archive
	options   *Options
	machine   *machine
	binding   binding
	templates map[string]*template
	// reserved are the names that cannot be stubs.
	reserved map[string]bool
}

// Build checks the options and plans the archive. The same Spec and options always
// give the same bytes.
func (s *Spec) Build(o Options) (*Archive, error) {
	b := &builder{options: &o, reserved: map[string]bool{}}
	b.moduleSymbols = map[*module]string{}
	var err error
	if b.machine, err = s.chooseMachine(&o); err != nil {
		return nil, err
	}
	if b.binding, err = o.binding(b.machine); err != nil {
		return nil, err
	}
	b.templates, b.LeftOut = b.machine.templates(), slices.Clone(s.leftOut)

	if err := b.addSyscalls(s.functions); err != nil {
		return nil, err
	}
	if err := b.addModules(s.modules); err != nil {
		return nil, err
	}
	b.choose(s.functions)
	if o.Export {
		b.addExports(s.modules)
		b.LeftOut = append(b.LeftOut, s.oldData...)
	} else {
		b.addFunctions()
	}
	return &b.Archive, nil
}

func (b *builder) add(member object.OutputMember) { b.members = append(b.members, member) }

// nextName returns a name for the next member. They differ, for the sake of ar x.
func (b *builder) nextName() string {
	var name [16]byte
	return string(append(strconv.AppendInt(name[:0], int64(len(b.members)), 10), ".o"...))
}

func (b *builder) addModules(modules []*module) error {
	if len(modules) == 0 && b.options.Backend != Console { // there, system calls need the resolver too
		return nil
	}
	addReserved := func(member object.OutputMember) (clash string) {
		for _, name := range member.Symbols {
			if b.reserved[name] && !strings.HasPrefix(name, modulePrefix) {
				clash = name
			}
			b.reserved[name] = true
		}
		b.add(member)
		return clash
	}
	for _, name := range b.binding.needs {
		b.reserved[name] = true
	}
	for _, name := range b.binding.members {
		addReserved(b.templates[name].instantiate("tenon_"+name, nil, "", nil))
	}
	for _, m := range modules {
		file, id := b.options.file(m), text.Underscored(m.name)
		b.moduleSymbols[m] = b.binding.moduleSymbol(file)
		b.modules = append(b.modules, id)
		renames := map[string]string{"MODULE": b.moduleSymbols[m], "PLATFORM": b.binding.platform, "LOAD": b.binding.load, "LOOKUP": b.binding.lookup}
		renames["UNLOAD"] = b.binding.unload
		for _, query := range []string{"available", "error", "has", "bind_all", "set_handle", "reset"} {
			renames[strings.ToUpper(query)] = "tenon_" + id + "_" + query
		}
		if clash := addReserved(b.templates["module.o"].instantiate(b.nextName(), renames, valueSection, []byte(file+"\x00"))); clash != "" {
			return m.declared.errorf("module %s would define %s a second time; rename the module", text.Printable(m.name), clash)
		}
	}
	return nil
}

const modulePrefix = resolverPrefix + "0x"

// moduleSymbol names a module's state after what it loads and how, so that archives
// for one library share it, and no others do.
func (b *binding) moduleSymbol(file string) string {
	h := fnv.New64a()
	fmt.Fprintf(h, "%s %s %s", b.load, b.lookup, file)
	return fmt.Sprintf("%s%016x", modulePrefix, h.Sum64())
}

// choose finds the functions that get a stub which binds.
func (b *builder) choose(functions []function) {
	b.functions = make([]*function, 0, len(functions))
	for i := range functions {
		switch f := &functions[i]; {
		case f.isSyscall(b.options), !f.isWanted(b.options):
		case b.reserved[f.name], f.alias != "" && slices.Contains(b.binding.optional, f.name):
			b.LeftOut = append(b.LeftOut, Omission{f.symbol(), IsNeeded})
		case strings.Contains(f.name, "@"):
			b.LeftOut = append(b.LeftOut, Omission{f.name, HasAtSign})
		default:
			b.functions = append(b.functions, f)
		}
	}
	b.Functions = len(b.functions)
}

func (b *builder) addFunctions() {
	template, moulds := b.templates["function.o"], map[room]*mould{}
	slotSize := int(template.Section(slotSection).Size)
	names := make([]string, len(b.functions))
	b.members = slices.Grow(b.members, len(names))
	b.moulds = make([]*mould, len(names))
	for i, f := range b.functions {
		room := roomFor(f, slotSize)
		m := moulds[room]
		if m == nil {
			m = template.mould(room, len(b.moduleSymbols[f.module]))
			moulds[room] = m
		}
		names[i] = f.name
		b.add(object.OutputMember{Name: b.nextName(), Data: m.data, Symbols: names[i : i+1]})
		b.moulds[i] = m
	}
}

func (b *builder) addSyscalls(functions []function) (err error) {
	var table *syscallTable
	for i := range functions {
		f := &functions[i]
		if !f.isSyscall(b.options) {
			continue
		}
		if table == nil {
			if table, err = readSyscalls(b.options, b.machine); err != nil {
				return err
			}
		}
		number, err := table.number(f)
		if err != nil {
			return err
		}
		abi, err := table.convention(b.options, b.machine)
		if err != nil {
			return err
		}
		call := strings.TrimPrefix(strings.TrimPrefix(f.sought(), "SYS_"), "__NR_")
		template := cmp.Or(b.templates[abi+"_"+call+".o"], b.templates[abi+".o"])
		if b.options.Export {
			template = template.exported()
		}
		renames := map[string]string{"FUNCTION": f.name}
		if b.options.Backend == Console {
			renames["__error"] = resolverPrefix + "console_error"
		}
		b.add(template.instantiate(b.nextName(), renames, valueSection, binary.LittleEndian.AppendUint32(nil, number)))
		b.Syscalls++
	}
	return nil
}

// WriteTo writes the archive, with its index.
func (a *Archive) WriteTo(w io.Writer) (int64, error) {
	firstMould := len(a.members) - len(a.moulds)
	return object.StreamArchive(w, a.members, func(member int, data []byte) {
		if i := member - firstMould; i >= 0 {
			f := a.functions[i]
			a.moulds[i].fill(data, f, a.moduleSymbols[f.module])
		}
	})
}
