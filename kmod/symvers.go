package kmod

import (
	"fmt"
	"strings"

	"tenon/internal/text"
)

// parseSymvers reads a Module.symvers of any layout:
//
//	crc symbol module
//	crc symbol module type
//	crc symbol namespace module type
//	crc symbol module type namespace
func parseSymvers(name, content string) ([]Export, error) {
	exports := make([]Export, 0, min(strings.Count(content, "\n")+1, len(content)/16, 1<<17))
	var path, owner string
	for number, line := range text.Lines(content) {
		e, ok := parseSymversLine(line)
		if !ok {
			return nil, text.Malformed(name, number, line, "a CRC, a symbol, a module and an export type")
		}
		if e.Owner != path {
			path = e.Owner
			owner, _ = ModuleName(path)
		}
		e.Owner = owner
		exports = append(exports, e)
	}
	return exports, nil
}

func parseSymversLine(line string) (e Export, ok bool) {
	var buffer [6]string
	fields := splitFields(line, buffer[:0])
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
		if e.Namespace = fields[4]; !isExportType(kind) {
			e.Namespace, e.Owner, kind = fields[2], fields[3], fields[4]
		}
	}
	e.GPLOnly = strings.HasSuffix(kind, "_GPL")
	return e, ok && isExportType(kind)
}

func isExportType(s string) bool { return strings.HasPrefix(s, "EXPORT_") || s == "(unknown)" }

// splitFields appends to fields the words of a line, as many as it has room for.
func splitFields(line string, fields []string) []string {
	for i := 0; i < len(line) && len(fields) < cap(fields); i++ {
		start := i
		for i < len(line) && line[i] != '\t' && line[i] != ' ' {
			i++
		}
		if i > start {
			fields = append(fields, line[start:i])
		}
	}
	return fields
}

// appendSymvers writes exports in today's layout.
func appendSymvers(b []byte, exports []Export) []byte {
	for _, e := range exports {
		kind := "EXPORT_SYMBOL"
		if e.GPLOnly {
			kind += "_GPL"
		}
		b = fmt.Appendf(b, "%s\t%s\t%s\t%s\t%s\n", e.CRC, e.Name, e.Owner, kind, e.Namespace)
	}
	return b
}

// exportTable is a kernel's exports, as far as one file lists them.
type exportTable struct {
	rows  []Export
	index map[string]*Export
	// withModules is set if the rows cover the kernel's own modules too.
	withModules bool
	// versioned is set if the kernel has CONFIG_MODVERSIONS.
	versioned bool
}

func newExportTable(rows []Export, withModules bool) *exportTable {
	t := &exportTable{rows: rows, index: make(map[string]*Export, len(rows)), withModules: withModules}
	for i := range rows {
		e := &rows[i]
		if e.Owner == Vmlinux || t.index[e.Name] == nil {
			t.index[e.Name] = e
		}
		t.versioned = t.versioned || e.CRC != 0
	}
	return t
}
