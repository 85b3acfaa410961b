package kernel

import (
	"encoding/binary"

	"tenon/internal/object"
	"tenon/kmod/internal/ko"
)

// exportsVersion changes whenever storedExport does, or a module would give other exports.
const exportsVersion = 1

// storedExport stops the build if ko.Export gains a field that the cache would lose.
type storedExport struct {
	Name, Owner, Namespace string
	CRC                    ko.CRC
	GPLOnly                bool
}

func appendField(b []byte, field string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(field))), field...)
}

// fields is what appendField has made. Past its end, all are empty.
type fields []byte

func (f *fields) number() uint64 {
	n, size := binary.Uvarint(*f)
	if size <= 0 {
		size = len(*f)
	}
	*f = (*f)[size:]
	return n
}

func (f *fields) next() []byte {
	size := f.number()
	field := (*f)[:min(size, uint64(len(*f)))]
	*f = (*f)[len(field):]
	return field
}

func encodeExports(exports []ko.Export) []byte {
	b := binary.AppendUvarint(nil, uint64(len(exports)))
	for _, e := range exports {
		b = appendField(appendField(appendField(b, e.Name), e.Owner), e.Namespace)
		flagged := uint64(e.CRC) << 1
		if e.GPLOnly {
			flagged++
		}
		b = binary.AppendUvarint(b, flagged)
	}
	return b
}

func decodeExports(f fields) []ko.Export {
	count := f.number()
	exports := make([]ko.Export, min(count, uint64(len(f))))
	for i := range exports {
		e := storedExport{Name: object.View(f.next()), Owner: object.View(f.next()), Namespace: object.View(f.next())}
		flagged := f.number()
		e.CRC, e.GPLOnly = ko.CRC(flagged>>1), flagged&1 != 0
		exports[i] = ko.Export(e)
	}
	return exports
}
