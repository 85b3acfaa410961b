package weak

import (
	"fmt"

	"tenon/internal/text"
)

// errorf is fmt.Errorf for strings that come from the root.
func errorf(format string, args ...any) error {
	for i, arg := range args {
		if s, ok := arg.(string); ok {
			args[i] = text.Printable(s)
		}
	}
	return fmt.Errorf(format, args...)
}
