package vmlinux

import (
	"tenon/internal/object"
	"tenon/internal/text"
)

// fewestExports is far fewer than a kernel has, and more than other data resembles by chance.
const fewestExports = 64

// An exportRun is a stretch of memory that reads as exports, with the strings that they name.
type exportRun struct {
	// tables has an extent for each stretch whose names ascend.
	tables  []extent
	strings extent
	count   int
}

// findExports returns the sections from __ksymtab to __ksymtab_strings, or nil.
func (m *memory) findExports() []extent {
	for _, layout := range exportLayouts() {
		for at := 0; at < len(m.data); at += 4 {
			if _, ok := m.exportAt(at, layout); !ok {
				continue
			}
			run := m.readRun(at, layout)
			if sections := run.sections(); sections != nil {
				return sections
			}
			if run.count >= fewestExports {
				at = run.tables[0].end - 4
			}
		}
	}
	return nil
}

// pointerAt returns the offset that a field of an export leads to.
func (m *memory) pointerAt(at int, layout exportLayout) uint64 {
	if layout.relative {
		return uint64(at) + uint64(int32(m.Uint32(m.data[at:])))
	}
	return m.Uint64(m.data[at:]) - m.base
}

// nameAt returns the string at an offset, and whether one of a symbol's length ends there.
func (m *memory) nameAt(at uint64) (string, bool) {
	const longest = 512
	for end := at; end < uint64(len(m.data)) && end < at+longest; end++ {
		if c := m.data[end]; c <= ' ' || c > '~' {
			return object.View(m.data[at:end]), c == 0
		}
	}
	return "", false
}

// exportAt returns the name of what could be an export.
func (m *memory) exportAt(at int, layout exportLayout) (name string, ok bool) {
	const furthestString, largestKernel = 16 << 20, 1 << 30
	width := layout.width(m.Format)
	if at+width*layout.fields > len(m.data) {
		return "", false
	}
	nameAt := m.pointerAt(at+width, layout)
	if nameAt-uint64(at+width*layout.fields) > furthestString || m.pointerAt(at, layout) > largestKernel {
		return "", false
	}
	name, ok = m.nameAt(nameAt)
	return name, ok && text.IsIdentifier(name, ".$")
}

func (m *memory) readRun(at int, layout exportLayout) exportRun {
	run := exportRun{strings: extent{"__ksymtab_strings", len(m.data), 0}}
	width, previous := layout.width(m.Format), ""
	for ; ; at += width * layout.fields {
		name, ok := m.exportAt(at, layout)
		descends := run.count == 0 || name <= previous
		if !ok || descends && len(run.tables) == 2 {
			return run
		}
		if descends {
			run.tables = append(run.tables, extent{start: at})
		}
		run.tables[len(run.tables)-1].end = at + width*layout.fields
		run.count++
		previous = name
		for field := at + width; field < at+width*layout.fields; field += width {
			start := m.pointerAt(field, layout)
			if s, ok := m.nameAt(start); ok && start != uint64(field) { // in Linux 5.4, no namespace is a zero
				run.strings.start = min(run.strings.start, int(start))
				run.strings.end = max(run.strings.end, int(start)+len(s)+1)
			}
		}
	}
}

// sections accounts for every byte between the tables and their strings, or returns nil. A run
// that has too few or too many entries fails that.
func (r *exportRun) sections() []extent {
	if r.count < fewestExports {
		return nil
	}
	suffixes, sections := []string{"", "_gpl"}, r.tables
	end := r.tables[len(r.tables)-1].end
	entrySize := (end - r.tables[0].start) / r.count
	add := func(name string, size int) {
		sections = append(sections, extent{name, end, end + size})
		end += size
	}
	versioned := r.strings.start-end >= 4*r.count
	for i, table := range r.tables {
		sections[i].name = "__ksymtab" + suffixes[i]
		if versioned {
			add("__kcrctab"+suffixes[i], 4*(table.end-table.start)/entrySize)
		}
	}
	if len(r.tables) == 1 {
		add("__kflagstab", r.count)
	}
	// The strings may start with an empty one that nothing names.
	if gap := r.strings.start - end; gap < 0 || gap > 1 {
		return nil
	}
	return append(sections, r.strings)
}
