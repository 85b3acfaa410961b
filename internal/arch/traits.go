package arch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"tenon/internal/object"
	"tenon/internal/text"
)

// Traits are what files ask of a processor and of each other, beyond their machine. A
// link has the traits of all its files.
type Traits uint32

// The traits.
const (
	SoftFloat   Traits = 1 << iota // floats are passed in integer registers
	HardFloat                      // Arm: in VFP registers
	SingleFloat                    // in registers, up to this width
	DoubleFloat
	QuadFloat
	AnyWidthFloat // MIPS: fpxx, which suits DoubleFloat and WideFloat
	WideFloat     // MIPS: fp64
	OldNaN
	NewNaN

	FewRegisters // RV32E
	AllRegisters
	Compressed

	CortexM
	A32
	ARMv4
	ARMv5
	Thumb2

	traitCount = iota

	// Floats are the ways of passing floats.
	Floats = SoftFloat | HardFloat | SingleFloat | DoubleFloat | QuadFloat | AnyWidthFloat | WideFloat
)

// traitNames are stored in images' maps.
var traitNames = [traitCount]string{
	"soft-float", "hard-float", "single-float", "double-float", "quad-float", "fpxx", "fp64", "legacy-nan", "nan-2008",
	"16-registers", "32-registers", "compressed", "cortex-m", "a32", "armv4", "armv5", "thumb-2",
}

// Names lists the traits.
func (t Traits) Names() (names []string) {
	for i, name := range traitNames {
		if t&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// TraitsNamed is the opposite of Names. It skips those of a later release.
func TraitsNamed(names []string) (t Traits) {
	for i, name := range traitNames {
		if slices.Contains(names, name) {
			t |= 1 << i
		}
	}
	return t
}

// rivals returns the traits that one cannot be linked with.
func (t Traits) rivals() Traits {
	switch t {
	case AnyWidthFloat:
		return Floats &^ (t | DoubleFloat | WideFloat)
	case DoubleFloat, WideFloat:
		return Floats &^ (t | AnyWidthFloat)
	}
	for _, set := range []Traits{Floats, OldNaN | NewNaN, FewRegisters | AllRegisters, CortexM | A32} {
		if set&t != 0 {
			return set &^ t
		}
	}
	return 0
}

// Including returns the machine as it is once a file of its own is linked too.
func (a *Arch) Including(f *object.File) (*Arch, error) {
	if a.readTraits == nil {
		return a, nil
	}
	traits, err := a.readTraits(f)
	if err == nil {
		a, err = a.With(traits, f.Name)
	}
	if err != nil {
		return nil, f.Errorf("%w", err)
	}
	return a, nil
}

// With returns the machine with more traits. Source is what has them, for messages.
func (a *Arch) With(traits Traits, source string) (*Arch, error) {
	if traits&^a.Traits == 0 {
		return a, nil
	}
	next := *a
	for i, name := range traitNames {
		trait := Traits(1) << i
		if traits&^a.Traits&trait == 0 {
			continue
		}
		if clash := a.Traits & trait.rivals(); clash != 0 {
			other := bits.TrailingZeros32(uint32(clash))
			return nil, fmt.Errorf("is %s code, but %s is %s code; compile both with the same %s",
				name, text.Printable(a.sources[other]), traitNames[other], a.abiFlags)
		}
		next.sources[i] = source
	}
	next.Traits |= traits
	if next.adapt != nil {
		next.adapt(&next)
	}
	return &next, nil
}

// attributes are the numbers among a file's build attributes, by tag.
type attributes [64]uint8

var errAttributes = errors.New("damaged build attributes")

// readAttributes reads one vendor's attributes of the whole file. It reports whether
// there are any.
//
// https://github.com/ARM-software/abi-aa/blob/main/addenda32/addenda32.rst
func readAttributes(section []byte, vendor string) (values attributes, found bool, err error) {
	const wholeFile = 1
	if len(section) == 0 {
		return values, false, nil
	}
	if section[0] != 'A' {
		return values, false, errAttributes
	}
	for rest := section[1:]; len(rest) > 0; {
		var part []byte
		if part, rest, err = cutSized(rest, 0); err != nil {
			return values, false, err
		}
		name, lists, _ := bytes.Cut(part, []byte{0})
		for string(name) == vendor && len(lists) > 0 {
			scope := lists[0]
			if part, lists, err = cutSized(lists, 1); err != nil {
				return values, false, err
			}
			if scope == wholeFile {
				return values, true, values.read(part, vendor)
			}
		}
	}
	return values, false, nil
}

// cutSized splits off a record whose whole size is at an offset, and returns what follows that.
func cutSized(b []byte, at int) (body, rest []byte, err error) {
	if len(b) < at+4 {
		return nil, nil, errAttributes
	}
	size := uint64(le.Uint32(b[at:]))
	if size < uint64(at+4) || size > uint64(len(b)) {
		return nil, nil, errAttributes
	}
	return b[at+4 : size], b[size:], nil
}

func (values *attributes) read(list []byte, vendor string) error {
	const compatibility = 32 // a number and then a string
	for len(list) > 0 {
		tag, n := binary.Uvarint(list)
		if n <= 0 {
			return errAttributes
		}
		list = list[n:]
		isString := tag%2 == 1
		if vendor == "aeabi" && tag < compatibility {
			isString = tag == 4 || tag == 5 // the processor's names
		}
		if !isString {
			value, n := binary.Uvarint(list)
			if n <= 0 {
				return errAttributes
			}
			list = list[n:]
			if tag < uint64(len(values)) {
				values[tag] = uint8(min(value, 255))
			}
		}
		if isString || tag == compatibility {
			_, list, _ = bytes.Cut(list, []byte{0})
		}
	}
	return nil
}
