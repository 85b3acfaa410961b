package ko

import (
	"fmt"
	"strings"

	"tenon/internal/symlist"
	"tenon/internal/text"
)

// ParseSymvers reads a Module.symvers of any layout:
//
//	crc symbol module
//	crc symbol module type
//	crc symbol namespace module type
//	crc symbol module type namespace
func ParseSymvers(name, content string) ([]Export, error) {
	exports := make([]Export, 0, min(strings.Count(content, "\n")+1, len(content)/16, 1<<17))
	var path, owner string
	for number, line := range text.Lines(content) {
		e, ok := parseSymversLine(line)
		if !ok {
			return nil, text.Malformed(name, number, line, "a CRC, a symbol, a module and an export type")
		}
		if e.Owner != path {
			path = e.Owner
			owner, _ = Name(path)
		}
		e.Owner = owner
		exports = append(exports, e)
	}
	return exports, nil
}

func parseSymversLine(line string) (e Export, ok bool) {
	var buffer [6]string
	fields := symlist.Fields(line, buffer[:0])
	if len(fields) < 3 || len(fields) > 5 {
		return e, false
	}
	crc, ok := text.Hex(fields[0])
	e = Export{CRC: CRC(crc), Name: fields[1], Owner: fields[2]}
	if len(fields) == 3 {
		return e, ok
	}
	kind := fields[3]
	if len(fields) == 5 {
		e.Namespace = fields[4]
		if !isExportType(kind) {
			e.Namespace, e.Owner, kind = fields[2], fields[3], fields[4]
		}
	}
	e.GPLOnly = strings.HasSuffix(kind, "_GPL")
	return e, ok && isExportType(kind)
}

func isExportType(s string) bool { return strings.HasPrefix(s, "EXPORT_") || s == "(unknown)" }

// AppendSymvers writes exports in today's layout.
func AppendSymvers(b []byte, exports []Export) []byte {
	for _, e := range exports {
		kind := "EXPORT_SYMBOL"
		if e.GPLOnly {
			kind += "_GPL"
		}
		b = fmt.Appendf(b, "%s\t%s\t%s\t%s\t%s\n", e.CRC, e.Name, e.Owner, kind, e.Namespace)
	}
	return b
}

// Table is a kernel's exports, as far as one file lists them.
type Table struct {
	Rows  []Export
	Index map[string]*Export
	// WithModules is set if the rows cover the kernel's own modules too.
	WithModules bool
	// Versioned is set if the kernel has CONFIG_MODVERSIONS.
	Versioned bool
}

// NewTable indexes rows. Of two of one name, that of Vmlinux counts, or else the first.
func NewTable(rows []Export, withModules bool) *Table {
	t := &Table{Rows: rows, Index: make(map[string]*Export, len(rows)), WithModules: withModules}
	for i := range rows {
		e := &rows[i]
		if e.Owner == Vmlinux || t.Index[e.Name] == nil {
			t.Index[e.Name] = e
		}
		t.Versioned = t.Versioned || e.CRC != 0
	}
	return t
}
