//go:build linux && amd64

package boards

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

func (b bench) link(output, args string) (image tenon.Image) {
	b.Helper()
	b.command(binary + " link -o " + output + " " + args)
	must.Do(json.Unmarshal(testenv.Read(b, b.path(output+".json")), &image))
	return image
}

// The first module is in flash with its variables in RAM. The second is all in RAM, which
// on a Cortex-M is too far from flash for a call.
func TestModulesAreWrittenIntoARunningBoard(t *testing.T) {
	each(t, usual, func(b bench) {
		flash, ram := 0x20000, 0x20002000
		if strings.HasPrefix(b.ID, "rv") {
			flash, ram = 0x80020000, 0x80402000
		}
		emulator := b.firmware(testdata("idle_host.c"))
		b.command(b.GCC + " -c -g -O1 -o driver.erl " + testdata("driver.c"))
		b.command(b.Clang + " -c -g -O1 -o app.erl " + testdata("app.c"))
		driver := b.link("driver.bin", fmt.Sprintf("--base %#x --data %#x --symbols firmware.elf "+
			"--provided libc driver.erl", flash, ram))
		app := b.link("app.elf", fmt.Sprintf("--base %#x --page-size 16 --format elf --symbols firmware.elf "+
			"--symbols driver.bin.json app.erl -- word", ram+0x400))
		if len(app.Modules) != 1 {
			b.Errorf("the second image has %d modules", len(app.Modules))
		}
		call := func(function tenon.Address) string { return fmt.Sprintf("print ((int (*)(void))%#x)()", function) }
		b.write("commands", strings.Join([]string{
			"target remote | exec " + emulator + " -serial file:serial -S -gdb stdio",
			"break idle", "continue", "delete",
			fmt.Sprintf("set {int[4]}%#x = {-1, -1, -1, -1}", driver.Data.Address), // RAM does not start out as zeros
			fmt.Sprintf("restore driver.bin binary %#x", driver.Base), call(driver.Entry),
			"restore app.elf", "add-symbol-file app.elf", call(app.Entry),
			"info line _start", "print total", call(app.Finish), call(driver.Finish),
			"break report", "set var next = (void *)" + fmt.Sprint(app.Entry), "continue", "backtrace 1",
			"disconnect", // which ends the emulator
		}, "\n"))
		session := b.command("gdb-multiarch -nx -batch firmware.elf -x commands")
		for _, want := range []string{
			`(?s)\$1 = 0\n.*\$2 = 0\n.*\$3 = 47\n\$4 = 0\n\$5 = 0\n`, `Line \d+ of ".*app\.c" starts at`,
			`#0 +report \(.*n=49\) at .*app\.c:\d+`,
		} {
			if !regexp.MustCompile(want).MatchString(session) {
				b.Errorf("no %s in\n%s", want, session)
			}
		}
		b.expect(string(testenv.Read(b, b.path("serial"))), "host +driver driver +app word 47 -app -driver +app word ")
	})
}

// runLinked links objects with a start function that calls main, and runs them under qemu-user.
func (b bench) runLinked(objects string) string {
	b.Helper()
	b.command(b.GCC + " -c -O1 -ffreestanding -o bare.o " + testenv.Root() + "/cmd/tenon/testdata/bare.c")
	b.link("program", "--base 0x100000 --page-size 4096 --format elf "+objects+" bare.o "+
		b.RunGCC(b, "-print-libgcc-file-name"))
	return testenv.Try(b, b.User, b.path("program")).Status
}

// Each of a chain of functions is in a section of its own, in an order that is not their addresses'.
func TestUnwinderFindsEveryFrame(t *testing.T) {
	each(t, []testenv.Board{testenv.CortexM0, testenv.CortexM4F, testenv.ARM7}, func(b bench) {
		b.command(b.GCC + " -c -O1 -funwind-tables -ffunction-sections -o unwind.o " + testdata("unwind.c"))
		b.expect(b.runLinked("unwind.o"), "exit status 4")
	})
}

func TestInterworking(t *testing.T) {
	var boards []testenv.Board
	for _, level := range []string{"armv4t", "armv5te", "armv7-a"} {
		boards = append(boards, testenv.ARM7.With("-march="+level))
	}
	boards[0].User = "qemu-arm -cpu ti925t" // which has no BLX
	each(t, boards, func(b bench) {
		emulator := b.User
		b.User = "qemu-arm"
		for _, compiler := range []string{b.GCC, b.Clang} {
			b.command(compiler + " -c -O2 -mthumb -DTHUMB -o thumb.o " + testdata("interwork.c"))
			b.command(compiler + " -c -O2 -marm -o a32.o " + testdata("interwork.c"))
			b.expect(b.runLinked("thumb.o a32.o"), testenv.Success)
			b.command(emulator + " program")
		}
	})
}
