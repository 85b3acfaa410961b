package testenv

import (
	"path/filepath"
	"strings"
	"testing"
)

// bundleScript lays a module out as a microkernel does: the dynamic section is in no
// loadable segment, and the jump slots are among the other relocations.
const bundleScript = `
ENTRY(KModuleMain)
PHDRS { code PT_LOAD FILEHDR PHDRS FLAGS(5); data PT_LOAD FLAGS(6); dynamic PT_DYNAMIC; }
SECTIONS {
	. = SIZEOF_HEADERS;
	.text : {
		ctorsStart = .; KEEP(*(.ctors .init_array)) ctorsEnd = .;
		dtorsStart = .; KEEP(*(.dtors .fini_array)) dtorsEnd = .;
		*(.text .text.*) *(.rodata .rodata.*)
	} :code
	.plt : { *(.plt .plt.*) } :code
	.dynsym : { *(.dynsym) } :code
	.dynstr : { *(.dynstr) } :code
	.hash : { *(.hash) } :code
	.gnu.hash : { *(.gnu.hash) } :code
	.rel.dyn : { *(.rel.*) } :code
	.rela.dyn : { *(.rela.*) } :code
	.data ALIGN(DATA_ALIGN) : { *(.data .data.*) *(.got .got.plt) } :data
	.bss ALIGN(4K) : { *(.bss) } :data
	.dynamic ALIGN(4K) : { *(.dynamic) } :dynamic
	/DISCARD/ : { *(.interp .eh_frame .note.* .comment) }
}`

// What a Bundle tells the host's note() as it is loaded, and unloaded.
const (
	BundleStarts = "+timer +driver +log timer-12 driver-7"
	BundleStops  = "-log -driver -timer"
)

// BundleModule links name.so with a microkernel's script.
func BundleModule(t testing.TB, m Machine, name, flags, source string) string {
	t.Helper()
	align := "4K"
	if strings.Contains(flags, "-DUNALIGNED") {
		align = "8"
	}
	script := Write(t, "module.ld", []byte(strings.Replace(bundleScript, "DATA_ALIGN", align, 1)))
	path := filepath.Join(t.TempDir(), name+".so")
	driver := strings.Fields(m.Compiler("gcc -O1 -fPIC -shared -nostdlib -fno-stack-protector -Wl,--build-id=none " + flags))
	Run(t, driver[0], append(driver[1:], "-T", script, "-o", path, Write(t, name+".c", []byte(source)))...)
	return path
}

// Bundle builds three modules. The first two need each other, and the third.
func Bundle(t testing.TB, m Machine) []string {
	t.Helper()
	const head = "void note(const char *), say(const char *, int); int timer(void); extern int driver_ready;\n"
	textRelocations := "-fno-pic -Wl,-z,notext"
	if m != I386 {
		textRelocations = ""
	}
	return []string{
		BundleModule(t, m, "timer", "-Wl,--hash-style=gnu", head+`
			static int ticks;
			void __init(void) { note("+timer"); ticks = 5; }
			void _fini(void) { note("-timer"); }
			int timer(void) { return ticks; }
			void KModuleMain(void) { say("timer", timer() + driver_ready); }`),
		BundleModule(t, m, "driver", "-Wl,--hash-style=sysv "+textRelocations, head+`
			int driver_ready, (*volatile clock)(void) = timer;
			void _init(void) { note("+driver"); driver_ready = 7; }
			void __init(void) { note("not with DT_INIT"); }
			void _fini(void) { note("-driver"); }
			void KModuleMain(void) { say("driver", clock() + 2); }`),
		BundleModule(t, m, "log", "", head+`
			static char line[16];
			static const char *volatile digits = "0123456789";
			void __init(void) { note("+log"); }
			void _fini(void) { note("-log"); }
			void say(const char *who, int n) {
				volatile char *p = line;
				while (*who) *p++ = *who++;
				*p++ = '-';
				if (n > 9) *p++ = digits[n / 10];
				*p++ = digits[n % 10], *p = 0;
				note(line);
			}`),
	}
}
