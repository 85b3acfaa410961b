package flat

import (
	"embed"
	"encoding/binary"
	"math"
	"slices"

	"tenon/internal/link"
	"tenon/internal/object"
)

//go:generate sh runtime/build.sh
//go:embed runtime/*.a runtime/board/*.a
var runtimes embed.FS

// The members of a runtime archive that can be at offset 0.
const (
	bindingStart = "start.o"
	jumpingStart = "jump.o"
)

// withRuntime puts start code ahead of the inputs, and the helpers after them.
func (b *builder) withRuntime(start string) ([]link.Input, error) {
	const name = "tenon's runtime"
	data, err := runtimes.ReadFile("runtime/" + b.convention.runtime + "-" + string(b.Context) + ".a")
	if err != nil {
		return nil, err
	}
	archive, err := object.ParseArchive(name, data)
	if err != nil {
		return nil, err
	}
	first := link.Input{Name: b.inputs[0].Name, Neutral: true} // which the linker names the whole after
	for member, err := range archive.Members() {
		if err != nil {
			return nil, err
		}
		if member.Name == start {
			first.Data = member.Data
		}
	}
	if b.Entry != usualEntry {
		if first.Data, err = callInstead(first.Data, b.Entry); err != nil {
			return nil, err
		}
	}
	return slices.Concat([]link.Input{first}, b.inputs, []link.Input{{Name: name, Data: data, OnDemand: true}}), nil
}

// callInstead returns start code that leads to another entry.
func callInstead(start []byte, entry string) ([]byte, error) {
	e, err := object.Edit("start code", start)
	if err != nil {
		return nil, err
	}
	e.Symbols[e.Globals[usualEntry]].Name = entry
	return e.Bytes(), nil
}

// These mirror runtime/prepare.c, which explains them.
type (
	header struct {
		StackSize, State, Action uint32
		Resolver, Cookie, Result uint32
		ResultSize               uint64
		Failure, FailureVector   uint64

		Imports, Fixups, Constructors, Moves table
	}
	table     struct{ Offset, Count uint32 }
	importRow struct{ Hash, Address, Weak uint64 }
	fixup     struct{ Offset, Import uint32 }
)

const (
	headerSymbol = "__tenon_tables"
	none         = math.MaxUint32

	forward   = 1
	callEntry = 2
)

var le = binary.LittleEndian

// appendTables finishes an image that was linked at address 0 and ends in writable
// data. It adds what the start code needs to bind it, and fills in the header.
func appendTables(image []byte, linked *link.Image, e *entry) []byte {
	var imports []importRow
	var constructors []uint32
	fixups := make([]fixup, 0, len(linked.Rebase)+2*len(linked.Late))
	for _, word := range linked.Rebase {
		fixups = append(fixups, fixup{uint32(word), none})
	}
	for i, late := range linked.Late {
		imports = append(imports, importRow{Hash: uint64(HashOf(late.Name))})
		if late.Weak {
			imports[i].Weak = 1
		}
		for _, site := range late.Sites {
			fixups = append(fixups, fixup{uint32(site.Addr), uint32(i)})
		}
	}
	for _, function := range linked.Init {
		constructors = append(constructors, uint32(function))
	}

	h := e.header
	image, h.Imports = appendRows(image, imports)
	image, h.Fixups = appendRows(image, fixups)
	image, h.Constructors = appendRows(image, constructors)
	image, h.Moves = appendRows(image, e.moves)
	at, _ := linked.Symbols.Lookup(headerSymbol)
	_, _ = binary.Encode(image[at.Addr:], le, h) // the audit reads it back
	return image
}

func appendRows[Row any](image []byte, rows []Row) ([]byte, table) {
	image = pad(image, 8)
	t := table{uint32(len(image)), uint32(len(rows))}
	image, _ = binary.Append(image, le, rows) // fails only for rows without a fixed size
	return image, t
}

func pad(image []byte, align uint64) []byte {
	size := uint64(len(image))
	return append(image, make([]byte, object.AlignUp(size, align)-size)...)
}
