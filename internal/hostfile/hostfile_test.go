package hostfile_test

import (
	"strings"
	"testing"

	"tenon/internal/hostfile"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

const script = `SECTIONS {
	.text 0x1000 : { *(.text) }
	.data 0x8000 : AT(0x2000) { *(.data) }
	.bss 0x9000 : AT(0x9000) { *(.bss) }
	.plugins 0xa000 (NOLOAD) : AT(0xa000) { . += 0x1000; }
	.stack 0xb000 (NOLOAD) : AT(0xb000) { . += 0x1000; }
}`

func firmware(t testing.TB) []byte {
	const source = `char *erl_id = "firmware"; char arena[0x800]; char *find(void) { return arena; }`
	object := testenv.Compile(t, testenv.CortexM0.GCC, "firmware.c", source)
	testenv.Run(t, "arm-none-eabi-ld", "-n", "-e0", "-T", testenv.Write(t, "script", []byte(script)),
		"-o", object+".elf", object)
	return testenv.Read(t, object+".elf")
}

func TestOnlyRoomThatIsSetAsideIsFree(t *testing.T) {
	host := must.Get(hostfile.Read("firmware", firmware(t), nil))
	for _, c := range []struct {
		addr, size uint64
		overlaps   string
	}{
		{0xf00, 0x100, ""}, {0xf00, 0x101, ".text"}, {0x2000, 0x100, "the stored data"}, {0x8000, 0x100, ".data"},
		{0x9000, 0x800, ""}, {0x9400, 0x400, ""}, {0x9400, 0x401, ".bss"},
		{0xa100, 0xf00, ""}, {0xa100, 0xf01, ".plugins"}, {0xb100, 0x100, ".stack"}, {0xc000, 0x100, ""},
	} {
		err := host.CheckFree(c.addr, c.size)
		if (err == nil) != (c.overlaps == "") || err != nil && !strings.Contains(err.Error(), "overlap "+c.overlaps) {
			t.Errorf("%#x+%#x: got %v, want %q", c.addr, c.size, err, c.overlaps)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(firmware(f))
	f.Add([]byte("1000 T start\n2000 W weak\n"))
	f.Add([]byte(`{"version":1,"machine":"arm","abi":["a32"],"base":"0x10","size":4,"modules":[{"id":"a"}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		host, err := hostfile.Read("input", data, nil)
		if err == nil && host.CheckFree(0x1000, 0) != nil {
			t.Error("no bytes overlap something")
		}
	})
}
