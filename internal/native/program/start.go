package program

// The data for support/program.c, and the rest of the file.

import (
	"debug/elf"
	"path/filepath"
	"slices"
	"strings"

	"tenon/internal/link"
	"tenon/internal/native/host"
	"tenon/internal/native/syslib"
	"tenon/internal/object"
	"tenon/internal/text"
)

// The fields of struct program.
const (
	mainField = iota
	initField
	nameField
	fileField
	modulesField
	pathsField
	removeField
)

// extra is data that goes on the pages after the image.
type extra struct {
	addr uint64
	data []byte
}

func (e *extra) add(data []byte) uint64 {
	const align = 16
	e.data = append(e.data, make([]byte, -len(e.data)&(align-1))...)
	e.data = append(e.data, data...)
	return e.addr + uint64(len(e.data)-len(data))
}

func (e *extra) addText(s string) uint64 { return e.add(append([]byte(s), 0)) }

func (e *extra) addWords(words ...uint64) uint64 {
	var data []byte
	for _, word := range words {
		data = host.Arch.AppendWord(data, word)
	}
	return e.add(data)
}

func (l *linker) address(name string) uint64 {
	s, _ := l.image.Symbols.Lookup(name)
	return s.Addr
}

func (l *linker) field(index uint64) uint64 { return l.program + index*uint64(host.WordSize) }

func (l *linker) addStart() error {
	l.program = l.address("tenon_program")
	if err := l.setEntry(); err != nil {
		return err
	}
	l.extra.addr = l.base + l.plan.Size
	preinit, init := l.image.Init[:l.image.Preinit], l.image.Init[l.image.Preinit:]
	l.putWord(l.field(initField), l.extra.addWords(append(slices.Clone(init), 0)...))
	l.putWord(l.field(nameField), l.extra.addText(filepath.Base(l.Args[0])))
	preinit = append([]uint64{l.address("tenon_prepare_program")}, preinit...)
	l.addList(elf.DT_PREINIT_ARRAY, elf.DT_PREINIT_ARRAYSZ, preinit)
	fini := slices.Clone(l.image.Fini)
	slices.Reverse(fini)
	l.addList(elf.DT_FINI_ARRAY, elf.DT_FINI_ARRAYSZ, fini)
	l.addModules()
	if l.Debugger {
		l.addDebugFiles()
	}
	return nil
}

func (l *linker) setEntry() error {
	if s, ok := l.image.Symbols.Lookup(l.Entry); ok && s.Kind == link.Function {
		l.putWord(l.field(mainField), s.Addr)
		return nil
	}
	d := findIn(l.libraries.named, l.Entry, true)
	if d.library == nil || !d.isCode() {
		return ErrNotAProgram
	}
	l.relocate(l.field(mainField), host.Arch.Word, l.number(&imported{d, l.Entry}, false), 0)
	return nil
}

func (l *linker) addList(at, size elf.DynTag, functions []uint64) {
	l.out.Tags = append(l.out.Tags,
		object.Tag{Tag: at, Value: l.extra.addWords(functions...)},
		object.Tag{Tag: size, Value: uint64(len(functions)) * uint64(host.WordSize)})
}

// addModules lists the code whose crashes are named, each as a struct module.
func (l *linker) addModules() {
	entries, records, count := l.image.Symbols.Flat()
	name := l.extra.addText(text.Printable(l.Args[0]))
	if len(l.Objects) > 0 {
		name = l.extra.addText(text.Printable(l.Objects[0].Name))
	}
	modules := []uint64{0, 0, l.base, l.plan.Size, name, l.extra.add(entries), count, l.extra.add(records), 0, 0, 0}
	var paths []uint64
	for _, library := range l.libraries.all() {
		if !library.own {
			continue
		}
		start, symbols := library.shared.Adopt(0, func(resolver uint64) uint64 { return resolver })
		raw := symbols.Raw()
		name := l.extra.addText(text.Printable(library.name))
		modules = append(modules, 0, 0, start, library.shared.Size, name,
			0, uint64(raw.Count), 0, uint64(raw.Symbols), uint64(raw.Names), 0)
		paths = append(paths, l.extra.addText(library.neededAs))
	}
	l.putWord(l.field(modulesField), l.extra.addWords(modules...))
	l.putWord(l.field(pathsField), l.extra.addWords(append(paths, 0)...))
}

// addDebugFiles makes the list that gdb's JIT interface describes.
func (l *linker) addDebugFiles() {
	next := uint64(0)
	for _, file := range l.plan.DebugFiles(l.base) {
		next = l.extra.addWords(next, 0, l.extra.add(file), uint64(len(file)), 0) // the size has 64 bits
	}
	l.putWord(l.address("__jit_debug_descriptor")+8+uint64(host.WordSize), next)
}

// pieces returns the executable.
func (l *linker) pieces() [][]byte {
	w := &l.out
	w.Header = object.Header{Format: host.Arch.Format, Type: elf.ET_EXEC, Machine: host.Arch.Machine}
	w.Entry = l.address("tenon_program_entry")
	w.PageSize, w.Rela, w.Interpreter = host.PageSize, !host.Arch.UsesREL, syslib.Interpreter()
	for _, library := range l.libraries.all() {
		if library.used {
			w.Needed = append(w.Needed, library.neededAs)
		}
	}
	w.RPath = strings.Join(l.libraries.searched, ":")
	w.Tags = append(w.Tags, object.Tag{Tag: elf.DT_DEBUG})
	w.TLS = object.Segment{
		Type: elf.PT_TLS, Flags: elf.PF_R, Addr: l.tls.Addr, Align: l.tls.Align,
		FileSize: uint64(len(l.tls.Init)), MemSize: l.tls.Size,
	}
	if l.image.Frames != 0 {
		w.Frames = object.Frames{Format: w.Format, Addr: l.image.Frames, Data: l.memory[l.image.Frames-l.base:]}
	}
	for _, s := range l.plan.Segments {
		load := object.Load{Name: ".data", Addr: l.base + s.Offset, Size: s.Size, Flags: elf.PF_R | elf.PF_W}
		filled := object.AlignUp(l.plan.Filled, host.PageSize)
		load.Data = l.memory[min(s.Offset, filled):min(s.Offset+s.Size, filled)]
		switch s.Access {
		case link.Execute:
			load.Name, load.Flags = ".text", elf.PF_R|elf.PF_X
		case link.Read:
			load.Name, load.Relro = ".rodata", true
		}
		w.Loads = append(w.Loads, load)
	}
	w.Loads = append(w.Loads, object.Load{
		Name: ".tenon", Addr: l.extra.addr, Size: uint64(len(l.extra.data)), Data: l.extra.data,
		Flags: elf.PF_R | elf.PF_W,
	})
	if l.Perf {
		for s := range l.image.Symbols.All() {
			s.Scope = link.Local
			w.Named = append(w.Named, dynamicSymbol(s))
		}
	}
	return w.Pieces()
}
