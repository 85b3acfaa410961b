package gosource

import (
	"errors"
	"fmt"
	"slices"

	"tenon/bindgen/internal/header"
	"tenon/internal/cabi"
)

// Check returns why a function or a variable cannot be bound, or nil.
func Check(s *header.Symbol) error {
	if t := s.Type.Plain(); t.Kind == header.Function {
		_, _, err := signature(t)
		return err
	}
	return check(s.Type)
}

// signature returns a function's type as a calling convention sees it.
func signature(t *header.Type) (result cabi.Type, parameters []cabi.Type, err error) {
	if t.Incomplete {
		return result, nil, errors.New("it has no prototype")
	}
	for _, p := range t.Parameters {
		if plain := p.Plain(); plain.Kind == header.Pointer && plain.Of.Plain().Name == header.VaList {
			return result, nil, check(plain.Of)
		}
		parameter, err := passed(p)
		if err != nil {
			return result, nil, err
		}
		parameters = append(parameters, parameter)
	}
	if t.Of.Plain().Kind != header.Void {
		result, err = passed(t.Of)
	}
	return result, parameters, err
}

// passed returns the type of a value that is passed or returned.
func passed(t *header.Type) (cabi.Type, error) {
	whole, err := classify(t)
	if err != nil {
		return whole, err
	}
	if whole.Size == 0 {
		return whole, errors.New("it passes an empty or incomplete struct by value")
	}
	if align := alignment(t); align > largestAlignment {
		return whole, fmt.Errorf("it passes a value that is aligned to %d bytes", align)
	}
	if whole.Size > 16 {
		return whole, nil
	}
	number, part := misaligned(t, 0)
	if number {
		return whole, nil
	}
	if part {
		return whole, errors.New("compilers disagree on how to pass its packed struct")
	}
	// Only a bit-field without a name can leave a whole word of a small struct unexplained.
	for offset := uint64(0); offset < whole.Size; offset += 8 {
		if !slices.ContainsFunc(whole.Members, func(m cabi.Member) bool { return m.Offset&^7 == offset }) {
			return whole, errors.New("it passes a struct with unnamed bit-fields by value")
		}
	}
	return whole, nil
}

// misaligned looks at a type that lies at an offset. GCC minds only a number, and in an array only
// the first, while clang minds any part.
func misaligned(t *header.Type, offset int64) (number, part bool) {
	t = t.Plain()
	part = offset%alignment(t) != 0
	switch t.Kind {
	case header.Array:
		for i := range min(t.Count, 16) {
			n, p := misaligned(t.Of, offset+i*t.Of.Plain().Size)
			number, part = number || n && i == 0, part || p
		}
	case header.Struct, header.Union:
		for _, f := range t.Fields {
			if f.Bits == 0 {
				n, p := misaligned(f.Type, offset+f.Offset)
				number, part = number || n, part || p
			}
		}
	default:
		number = part
	}
	return number, part
}

func classify(t *header.Type) (cabi.Type, error) {
	if err := check(t); err != nil {
		return cabi.Type{}, err
	}
	t = t.Plain()
	switch size := uint64(t.Size); t.Kind {
	case header.Complex:
		return cabi.Complex(size / 2), nil
	case header.Array:
		element, err := classify(t.Of)
		return cabi.Array(element, uint64(t.Count)), err
	case header.Struct, header.Union:
		return classifyRecord(t)
	default:
		return cabi.Scalar(size, t.Kind == header.Float), nil
	}
}

func classifyRecord(t *header.Type) (cabi.Type, error) {
	whole := cabi.Type{Size: uint64(t.Size), Aggregate: true}
	for _, m := range members(t) {
		part, err := classify(m.Type)
		if err != nil {
			return whole, err
		}
		if m.Bits > 0 {
			part = cabi.Array(cabi.Scalar(1, false), uint64(m.end()-m.Offset))
		}
		whole.Include(part, uint64(m.Offset))
	}
	whole.Align = uint64(alignment(t))
	return whole, nil
}
