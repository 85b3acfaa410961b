package flat

// Nothing in an ELF file tells calling conventions or contexts apart, so tenon leaves
// a line in the .comment of each object that it compiles.

import (
	"fmt"
	"iter"
	"strings"

	"tenon/internal/object"
	"tenon/internal/text"
)

const stampPrefix = "tenon flat "

func (b *builder) stamp() string { return "--target " + b.triple + " --context " + string(b.Context) }

// asOptions words a stamp for a message.
var asOptions = strings.NewReplacer("--target", "Options.Target", "--context", "Options.Context").Replace

// stampHeader is put ahead of each C source, and holds stampSource.
const stampHeader = "stamp.h"

func (b *builder) stampSource() []byte {
	return fmt.Appendf(nil, "__asm__(\".ident \\\"%s%s\\\"\");\n", stampPrefix, b.stamp())
}

// checkStamps refuses an object that tenon compiled for another host. It notes the
// first from another compiler, where that compiler's defaults would not do.
func (b *builder) checkStamps(files iter.Seq[*object.File]) error {
	needsFlags := b.Context == Kernel || b.retarget != nil || b.convention == &appleARM64
	for f := range files {
		comment := object.View(f.Bytes(f.Section(".comment")))
		for line := range strings.SplitSeq(comment, "\x00") {
			if stamp, ok := strings.CutPrefix(line, stampPrefix); ok && stamp != b.stamp() {
				return f.Errorf("compiled with %s, expected %s",
					asOptions(text.Printable(stamp)), asOptions(b.stamp()))
			}
		}
		if needsFlags && comment != "" && !strings.Contains(comment, stampPrefix) {
			needsFlags = false
			b.notef("%s was not compiled by tenon, so nothing shows that it suits %s; "+
				"flat.Compile makes objects that do",
				text.Printable(f.Name), asOptions(b.stamp()))
		}
	}
	return nil
}
