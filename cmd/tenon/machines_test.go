//go:build linux && amd64

package main

import (
	"path/filepath"
	"strings"
	"testing"

	"tenon/internal/testenv"
)

const portableProgram = `
	#include <math.h>
	#include <pthread.h>
	#include <setjmp.h>
	#include <stdio.h>
	#include <stdlib.h>
	#include <string.h>
	extern void absent(void) __attribute__((weak));
	static jmp_buf back;
	static int sum;
	static void *add(void *n) { __atomic_fetch_add(&sum, (long)n, __ATOMIC_SEQ_CST); return 0; }
	static int compare(const void *a, const void *b) { return strcmp(*(char **)a, *(char **)b); }
	static void bye(void) { fputs("bye\n", stderr); }
	__attribute__((constructor)) static void hello(void) { atexit(bye); }
	int main(int argc, char **argv) {
		int (*volatile print)(const char *) = puts;
		qsort(argv + 1, argc - 1, sizeof *argv, compare);
		for (int i = 1; i < argc; i++) print(argv[i]);
		pthread_t thread;
		pthread_create(&thread, 0, add, (void *)5);
		pthread_join(thread, 0);
		if (!setjmp(back)) longjmp(back, 1);
		volatile long long big = 1LL << 50;
		printf("%d %.3f %lld %d\n", sum, cbrt(argc), big / argc, absent != 0);
		return 3;
	}`

func TestOtherMachines(t *testing.T) {
	_, demo, _ := strings.Cut(testenv.Run(t, binary, "demo"), "  C calls Go")
	demo, _, _ = strings.Cut(demo, "goodbye")
	for machine, models := range map[testenv.Machine][]string{
		testenv.ARM64:  {"-O0", "-O2", "-O2 -fPIC", "-O2 -fpic", "-O2 -fPIC -fno-plt", "-O2 -fPIC -mcmodel=tiny", "-O2 -fno-pic", "-O2 -fno-pic -mcmodel=large"},
		testenv.I386:   {"-O0", "-O2", "-O2 -fPIC", "-O2 -fPIC -fno-plt", "-O2 -fno-pic", "-O2 -fno-pic -fno-plt"},
		testenv.MIPSLE: nil,
	} {
		t.Run(machine.GOARCH, func(t *testing.T) {
			tenon := machine.Build(t, "./cmd/tenon")
			if got := machine.Try(t, tenon, "demo"); !strings.Contains(got.Stdout, demo+"goodbye") {
				t.Errorf("the demo gave %+v\nwant it to hold %s", got, demo)
			}
			for _, flags := range models {
				object := testenv.Compile(t, machine.Compiler("gcc "+flags), "p.c", portableProgram)
				linked := filepath.Join(t.TempDir(), "p")
				driver := strings.Fields(machine.Compiler("gcc -no-pie"))
				testenv.Run(t, driver[0], append(driver[1:], "-o", linked, object, "-lm")...)
				want := machine.Try(t, linked, "b", "c", "a")
				if got := machine.Try(t, tenon, "run", object, "--", "b", "c", "a"); got != want || want.Status != "exit status 3" {
					t.Errorf("with %s, tenon run gave %+v\nlinked, it gives %+v", flags, got, want)
				}
			}
		})
	}
}
