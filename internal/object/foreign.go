package object

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"tenon/internal/text"
)

// describeForeign says what a file that is not ELF appears to be.
func describeForeign(data []byte) string {
	head := string(data[:min(len(data), 4096)])
	startsWith := func(magics ...string) bool {
		for _, magic := range magics {
			if strings.HasPrefix(head, magic) {
				return true
			}
		}
		return false
	}
	switch {
	case len(data) == 0:
		return "the file is empty"
	case IsArchive(data):
		return "is an archive, expected an ELF file"
	case startsWith("BC\xc0\xde", "\xde\xc0\x17\x0b"):
		return "holds LLVM bitcode for link-time optimisation (LTO) and no machine code; compile without -flto, or add -ffat-lto-objects"
	case startsWith("\xcf\xfa\xed\xfe", "\xce\xfa\xed\xfe", "\xca\xfe\xba\xbe"):
		return "is a Mach-O file, expected ELF"
	case startsWith("MZ", "\x64\x86", "\x64\xaa", "\x4c\x01"):
		return "is a Windows PE or COFF file, expected ELF"
	case strings.HasPrefix("\x7fELF", head) || strings.HasPrefix(archiveMagic, head):
		return "truncated: the file ends within its first bytes"
	case bytes.IndexByte(data[:len(head)], 0) >= 0 || !utf8.ValidString(head[:min(len(head), 16)]):
		return "not an ELF file or an archive"
	}
	if files := scriptInputs(head); files != "" {
		return "is a linker script, not a library; name the files it lists instead: " + text.Printable(files)
	}
	return "is text, not an ELF file or an archive"
}

// scriptInputs returns the files that a GROUP or INPUT command lists.
func scriptInputs(script string) string {
	for _, command := range []string{"GROUP (", "GROUP(", "INPUT (", "INPUT("} {
		if _, list, ok := strings.Cut(script, command); ok {
			list, _, _ = strings.Cut(list, ")")
			list, _, _ = strings.Cut(list, "AS_NEEDED")
			return strings.Join(strings.Fields(list), " ")
		}
	}
	return ""
}

// SlimLTOMarker is the symbol by which GCC marks an object that has no machine code.
const SlimLTOMarker = "__gnu_lto_slim"

// SlimLTO is the error for a file that has SlimLTOMarker.
func (f *File) SlimLTO() error {
	return f.Errorf("holds only intermediate code for link-time optimisation (LTO); compile without -flto, or add -ffat-lto-objects")
}
