package user

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"unsafe"

	one "user/one/table"
	two "user/two/table"
)

func TestPages(t *testing.T) {
	if one.Table()[8<<20] != 42 || one.Count()+one.Count()+two.Count() != 4 {
		t.Fatal("each package should have its own variables")
	}
	program, _ := os.Executable()
	maps, _ := os.ReadFile("/proc/self/smaps")
	wanted := map[uintptr]string{uintptr(one.Code()): "r-xp", uintptr(unsafe.Pointer(one.Table())): "r--p"}
	mapping := regexp.MustCompile(`(?ms)^(\w+-\w+) (\S+) ([^\n]*).*?^Rss: +(\d+).*?^Anonymous: +(\d+)`)
	for _, m := range mapping.FindAllStringSubmatch(string(maps), -1) {
		var start, end, resident uintptr
		fmt.Sscanf(m[1]+" "+m[4], "%x-%x %d", &start, &end, &resident)
		if strings.Contains(m[2], "wx") {
			t.Errorf("writable and executable: %s", m[0])
		}
		for addr, rights := range wanted {
			isShared := m[2] == rights && strings.HasSuffix(m[3], program) && m[5] == "0"
			if addr >= start && addr < end && isShared && resident < 5<<10 {
				delete(wanted, addr)
			}
		}
	}
	if len(wanted) > 0 {
		t.Errorf("%x is not the program's file, shared and mostly absent:\n%s", wanted, maps)
	}
}
