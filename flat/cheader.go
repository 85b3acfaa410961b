package flat

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"tenon/internal/text"
)

// Header returns the image as a C header: an array called name, and macros for
// its size, its ranges and the hashes of its imports. Whatever cannot be part of
// an identifier becomes an underscore.
func (image *Image) Header(name string) []byte {
	if name = text.Underscored(name); name == "" || name[0] <= '9' {
		name = "image_" + name
	}
	macro := strings.ToUpper(name)
	b := fmt.Appendf(nil, "/* Made by tenon flat for %s, %s context. The entry is at offset 0:\n   %s */\n",
		image.Target, image.Context, commentText(image.Entry.Signature))
	b = fmt.Appendf(b, "#ifndef %[1]s_FLAT_H\n#define %[1]s_FLAT_H\n\n#define %[1]s_SIZE %#x\n#define %[1]s_ALIGN %#x\n", macro, image.Size, image.Align)
	if t, err := findTarget(image.Target); err == nil && t.convention.onBoard {
		b = fmt.Appendf(b, "#define %s_ENTRY_OFFSET %d\n", macro, image.Entry.Offset)
	}
	for _, access := range []Access{Executable, ReadOnly, Writable} {
		found := Range{Offset: image.Size}
		for _, r := range image.Ranges {
			if r.Access == access {
				found = r
			}
		}
		b = fmt.Appendf(b, "#define %[1]s_%[2]s_OFFSET %#[3]x\n#define %[1]s_%[2]s_SIZE %#[4]x\n",
			macro, strings.ToUpper(text.Underscored(string(access))), found.Offset, found.Size)
	}
	for _, i := range image.Imports {
		if text.Underscored(i.Name) == i.Name {
			b = fmt.Appendf(b, "#define %s_HASH_%s %vULL\n", macro, i.Name, i.Hash)
		} else {
			b = fmt.Appendf(b, "/* %v is the hash of %s */\n", i.Hash, commentText(i.Name))
		}
	}

	b = fmt.Appendf(b, "\nstatic const unsigned char %s[%s_SIZE] = {", name, macro)
	const perLine = 24
	for i, c := range bytes.TrimRight(image.Bytes, "\x00") {
		if i%perLine == 0 {
			b = append(b, "\n\t"...)
		}
		b = append(strconv.AppendUint(b, uint64(c), 10), ',')
	}
	return append(b, "\n};\n\n#endif\n"...)
}

// commentText keeps text on one line, and unable to open or close a comment.
func commentText(s string) string { return strings.ReplaceAll(text.Printable(s), "/", `\x2f`) }
