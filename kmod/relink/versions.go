package relink

import (
	"slices"
	"strings"

	"tenon/internal/object"
)

// A row is an entry of __versions, __weak_versions, __absolute or __weak_absolute: a
// word and a name, in 64 bytes.
type row struct {
	name  string
	value uint64
}

const (
	rowSize = 64

	versionsSection = "__versions"
	extCRCsSection  = "__version_ext_crcs"
	extNamesSection = "__version_ext_names"
)

func (f *file) rows(section string) (rows []row) {
	for data := f.Contents(section); len(data) >= rowSize; data = data[rowSize:] {
		rows = append(rows, row{object.Strings(data[:rowSize]).At(uint32(f.WordSize())), f.Word(data)})
	}
	return rows
}

// encodeRows leaves out the names that are too long, as modpost does.
func (f *file) encodeRows(rows []row) (data []byte) {
	for _, r := range rows {
		if padding := rowSize - f.WordSize() - len(r.name); padding > 0 {
			data = append(append(f.AppendWord(data, r.value), r.name...), make([]byte, padding)...)
		}
	}
	return data
}

// hasPackedVersions recognises the variable-length records of Ubuntu's 6.2, by their
// lack of a row that every module has.
func (f *file) hasPackedVersions() bool {
	return len(f.Contents(versionsSection)) > 0 &&
		!slices.ContainsFunc(f.rows(versionsSection), func(r row) bool { return r.name == "module_layout" })
}

// editVersions changes the tables that the kernel takes CRCs from, where the module has
// them. Rows that stay are never altered.
func (f *file) editVersions(drop map[string]bool, add ...row) {
	edit := func(rows []row) []row {
		return append(slices.DeleteFunc(rows, func(r row) bool { return drop[r.name] }), add...)
	}
	if at := f.Find(versionsSection); at != 0 {
		f.Sections[at].Data = f.encodeRows(edit(f.rows(versionsSection)))
	}
	crcsAt, namesAt := f.Find(extCRCsSection), f.Find(extNamesSection)
	if crcsAt == 0 || namesAt == 0 {
		return
	}
	crcs, names := f.Sections[crcsAt], f.Sections[namesAt]
	var rows []row
	for name := range strings.SplitSeq(object.View(names.Data), "\x00") {
		if at := 4 * len(rows); at+4 <= len(crcs.Data) {
			rows = append(rows, row{name, uint64(f.Uint32(crcs.Data[at:]))})
		}
	}
	crcs.Data, names.Data = nil, nil
	for _, r := range edit(rows) {
		crcs.Data = f.AppendUint32(crcs.Data, uint32(r.value))
		names.Data = append(append(names.Data, r.name...), 0)
	}
}
