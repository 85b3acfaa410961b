package header

// The probes' values.

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"tenon/internal/object"
)

// value is what a probe's variable holds.
type value struct {
	bytes     []byte
	isAddress bool
	// undefined is the symbol whose address it is, unless the object defines that.
	undefined string
}

func readValues(data []byte) (map[string]value, error) {
	f, err := object.Parse("the probes", data)
	if err != nil {
		return nil, err
	}
	symbols, err := f.Symbols(elf.SHT_SYMTAB)
	if err != nil {
		return nil, err
	}
	type site struct {
		section uint32
		offset  uint64
	}
	targets := map[site]object.Symbol{}
	for i := range f.Sections {
		s := &f.Sections[i]
		if !s.IsRelocs() || f.Sections[s.Info].Flags&elf.SHF_ALLOC == 0 {
			continue
		}
		relocs, err := f.Relocs(s)
		if err != nil {
			return nil, err
		}
		for n := range relocs.Len() {
			r := relocs.At(n)
			targets[site{s.Info, r.Offset}] = symbols.At(int(r.Symbol))
		}
	}
	values := map[string]value{}
	for i := symbols.FirstGlobal; i < symbols.Len(); i++ {
		s := symbols.At(i)
		if !strings.HasPrefix(symbols.Name(s), probePrefix) {
			continue
		}
		v := value{bytes: make([]byte, s.Size)}
		if content := f.Bytes(&f.Sections[s.Section]); content != nil {
			copy(v.bytes, content[s.Value:])
		}
		target, isAddress := targets[site{s.Section, s.Value}]
		if v.isAddress = isAddress; isAddress && target.Section == object.SectionUndefined {
			v.undefined = symbols.Name(target)
		}
		values[symbols.Name(s)] = v
	}
	return values, nil
}

// literal returns the value as an untyped constant of Go.
func (v value) literal(t *Type) (string, error) {
	var word [8]byte
	copy(word[:], v.bytes)
	bits, spare := binary.LittleEndian.Uint64(word[:]), 64-8*min(len(v.bytes), 8)
	switch {
	case v.isAddress:
		return "", errors.New("it is a macro for an address")
	case t.Kind == Array && t.Of.Plain().Name == "char":
		return strconv.Quote(strings.TrimSuffix(string(v.bytes), "\x00")), nil
	case t.Kind == Bool:
		return strconv.FormatBool(bits != 0), nil
	case t.Kind == Pointer:
		return fmt.Sprintf("%#x", bits), nil
	case (t.Kind == Integer || t.Kind == Enum) && t.Signed:
		return strconv.FormatInt(int64(bits)<<spare>>spare, 10), nil
	case t.Kind == Integer || t.Kind == Enum:
		return strconv.FormatUint(bits, 10), nil
	case t.Kind == Float && t.Size == 4:
		return floatLiteral(float64(math.Float32frombits(uint32(bits))))
	case t.Kind == Float:
		return floatLiteral(math.Float64frombits(bits))
	}
	return "", errors.New("it is a constant of a type that Go's constants do not have")
}

func floatLiteral(f float64) (string, error) {
	if math.IsNaN(f) || math.IsInf(f, 0) || f == 0 && math.Signbit(f) {
		return "", errors.New("a constant of Go cannot be infinite, NaN or minus zero")
	}
	literal := strconv.FormatFloat(f, 'g', -1, 64)
	if !strings.ContainsAny(literal, ".e") {
		literal += ".0"
	}
	return literal, nil
}
