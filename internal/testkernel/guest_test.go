package testkernel

import "testing"

func TestBuildAndBoot(t *testing.T) {
	for _, series := range Series() {
		for _, flavour := range []string{Cloud, ARM64} {
			t.Run(series+"-"+flavour, func(t *testing.T) {
				t.Parallel()
				k := GetOf(t, series, flavour)
				dir := k.Build(t, map[string]string{"a.c": "#include <linux/module.h>\nMODULE_LICENSE(\"GPL\");\n"})
				got := k.Run(t, Guest{Files: map[string]string{"/a.ko": dir + "/a.ko"},
					Script: "uname -r; tryload /a.ko; tryload /a.ko"})
				if want := k.Release + "\nOK\nEEXIST\n"; got != want {
					t.Errorf("got %q, want %q", got, want)
				}
			})
		}
	}
}
