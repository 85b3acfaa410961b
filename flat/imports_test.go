package flat

import (
	"slices"
	"strings"
	"testing"

	"tenon/internal/text"
)

func TestNamesAsPeopleSaveThem(t *testing.T) {
	for _, content := range []string{
		"kfree\n_printk",
		"\ufeff# ours\r\n\r\n  kfree # frees\r\n_printk\t\r\n",
		"0x037a0cba\tkfree\tvmlinux\tEXPORT_SYMBOL\t\n0x92997ed8\t_printk\tvmlinux\tEXPORT_SYMBOL\tNAMESPACE\n",
		"\ufeff0X037A0CBA kfree vmlinux\r\n\r\n0x92997ED8  _printk  vmlinux  EXPORT_SYMBOL_GPL",
	} {
		got, err := appendNames(nil, "names", text.Decode([]byte(content)))
		if err != nil || !slices.Equal(got, []string{"kfree", "_printk"}) {
			t.Errorf("%q: got %q, %v", content, got, err)
		}
	}
}

func TestKernelFunctionsCoverEachSystem(t *testing.T) {
	names, err := appendNames(nil, "names", kernelFunctions)
	for _, want := range []string{"printk", "ExAllocatePool2", "IOLog"} {
		if !slices.Contains(names, want) {
			t.Errorf("%s is missing: %v", want, err)
		}
	}
}

func FuzzNames(f *testing.F) {
	f.Add("a # b\r\n0x1 c vmlinux\n")
	f.Add("a, b\n\xff")
	f.Fuzz(func(t *testing.T, content string) {
		names, _ := appendNames(nil, "names", content)
		if again, err := appendNames(nil, "names", strings.Join(names, "\n")); err != nil || !slices.Equal(again, names) {
			t.Errorf("%q reads back as %q, %v", names, again, err)
		}
	})
}
