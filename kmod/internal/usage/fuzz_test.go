package usage

import (
	"encoding/json"
	"errors"
	"testing"

	"tenon/internal/object"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/types"
	"tenon/kmod/internal/unpack"
)

const header = `struct device { long id; void *data; };
	struct card { char name[20]; short vendor; struct device device; int (*reset)(struct card *); };
	struct card *find_card(int), *each(int (*)(struct device *));`

func kernelTypes(t testing.TB) *types.Set {
	path := testenv.Compile(t, "clang-19 -g --target=bpf", "kernel.c", header+`
		struct card *find_card(int n) { return 0; } struct card *each(int (*f)(struct device *)) { return 0; }`)
	file := must.Get(object.Parse(path, testenv.Read(t, path)))
	return must.Get(types.Load(file.Bytes(file.Section(".BTF")), "", nil))
}

func FuzzUsage(f *testing.F) {
	set := kernelTypes(f)
	for _, flags := range []string{"", " -g"} {
		f.Add(testenv.Read(f, testenv.Compile(f, "gcc -O2 -fno-pic"+flags, "module.c", header+`
			char this[896] __attribute__((section(".gnu.linkonce.this_module"))) = {1};
			char info[] __attribute__((section(".modinfo"))) = "name=a";
			static int one(struct device *d) { return ((struct card *)((char *)d - 24))->vendor; }
			int init_module(void) { return each(one)->reset(find_card(1)); }`)))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m, err := ko.Parse("a.ko", data)
		if err != nil {
			return
		}
		layouts, _ := find(m, []*types.Set{set}, func(string) *types.Set { return nil }, nil)
		record := must.Get(unpack.Pack(unpack.Gzip, must.Get(json.Marshal(recordContent{recordVersion, layouts}))))
		changes, err := Record(record).Compare(func(string) *types.Set { return set })
		if changes != nil || err != nil {
			t.Errorf("a kernel differs from itself: %v, %v", changes, err)
		}
	})
}

func TestUnreadableRecords(t *testing.T) {
	set := kernelTypes(t)
	for _, content := range []string{`{"version": 2, "layouts": 7}`, `{"version": 1, "layouts": [`, "text"} {
		record := Record(must.Get(unpack.Pack(unpack.Gzip, []byte(content))))
		if _, err := record.Compare(func(string) *types.Set { return set }); !errors.Is(err, ErrRecord) {
			t.Errorf("%s: got %v", content, err)
		}
	}
}
