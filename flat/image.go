package flat

import (
	"bytes"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"strconv"
	"strings"
)

// Image is a finished flat image.
type Image struct {
	Description
	// Bytes is what the host copies. The entry is at offset 0.
	Bytes []byte
	// Notes are doubts that did not stop the build, for a person to read.
	Notes []string
}

// FormatVersion is the [Description.Version] that this package writes.
const FormatVersion = 1

// Description is all that a host needs to know about an image, and the content of OUT.json.
type Description struct {
	Version int     `json:"version"`
	Target  string  `json:"target"`
	Context Context `json:"context"`
	// ABI is what the image asks of a board's processor, as in "hard-float".
	ABI []string `json:"abi,omitempty"`
	// Size is a multiple of PageSize, and includes zero-filled data.
	Size     uint64 `json:"size"`
	PageSize uint64 `json:"page_size"`
	// Align divides the address of the image. It is PageSize, unless a variable or the target asks for more.
	Align uint64 `json:"align"`
	Entry Entry  `json:"entry"`
	// Imports are in the order in which the resolver is asked: by name.
	Imports []Import `json:"imports"`
	Ranges  []Range  `json:"ranges"`
}

// Entry is the function at offset 0, as the host calls it.
type Entry struct {
	// Signature is its declaration in C.
	Signature string   `json:"signature"`
	Resolver  Resolver `json:"resolver"`
	// Offset is what a pointer to it adds to the image's address: 1 for Thumb code.
	Offset uint64 `json:"offset,omitempty"`
	// Assumed is set if the entry came without debug information. In Signature,
	// "..." then stands for its own parameters, and the result's type is a guess.
	Assumed bool `json:"assumed"`
}

// Resolver says whether the entry's parameters start with a resolver, and why.
type Resolver string

// The cases.
const (
	NoResolver    Resolver = "none"  // the image imports nothing
	AddedResolver Resolver = "added" // with a cookie, ahead of the source's parameters
	OwnResolver   Resolver = "own"   // the source declares it
)

// Import is a function or variable that the image asks its host for.
type Import struct {
	Name string `json:"name"`
	Hash Hash   `json:"hash"`
	// Weak is set if the image runs without it.
	Weak bool `json:"weak"`
}

// Range is a run of pages with the same rights.
type Range struct {
	Offset uint64 `json:"offset"`
	Size   uint64 `json:"size"`
	Access Access `json:"access"`
}

// Access is what an image does with a range, besides reading it.
type Access string

// The rights. No range is both executable and writable.
const (
	Executable Access = "executable"
	ReadOnly   Access = "read-only"
	Writable   Access = "writable"
)

// Hash is how an image names an import to the resolver. In JSON it is a string of
// hexadecimal digits, since many readers would round a number this large.
type Hash uint64

// HashOf returns the 64-bit FNV-1a hash of a name without its leading underscores.
func HashOf(name string) Hash {
	h := fnv.New64a()
	h.Write([]byte(strings.TrimLeft(name, "_")))
	return Hash(h.Sum64())
}

func (h Hash) String() string { return fmt.Sprintf("%#016x", uint64(h)) }

// MarshalText returns the hash as String does.
func (h Hash) MarshalText() ([]byte, error) { return []byte(h.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (h *Hash) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 0, 64)
	*h = Hash(n)
	return err
}

// JSON returns the description as OUT.json holds it.
func (d Description) JSON() []byte {
	var b bytes.Buffer
	encoder := json.NewEncoder(&b)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(d) // nothing in a description can fail to encode
	return b.Bytes()
}
