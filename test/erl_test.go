package test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tenon"
	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

// journal is a loader whose modules can call note(), and what they said.
type journal struct {
	*tenon.Loader
	notes []string
}

func newJournal(t *testing.T, opts ...tenon.Option) *journal {
	j := &journal{Loader: newLoader(t, opts...)}
	must.Do(j.Define("note", func(s string) { j.notes = append(j.notes, s) }))
	return j
}

func (j *journal) says(t *testing.T, want string) {
	t.Helper()
	equal(t, strings.Join(j.notes, " "), want)
	j.notes = nil
}

func (j *journal) holds(t *testing.T, want string) {
	t.Helper()
	var ids []string
	for _, m := range j.Modules() {
		ids = append(ids, m.ID())
	}
	equal(t, strings.Join(ids, " "), want)
}

// buildERL puts id.erl in dir. Its functions note when they are called.
func buildERL(t *testing.T, dir, id, dependencies, body string, strip bool) string {
	t.Helper()
	object := compileC(t, fmt.Sprintf(`
		void note(const char *);
		#define ID "%s"
		char *erl_id = ID, *erl_version = "1.0", *erl_dependancies[] = {%s 0};
		void _init(void) { note("+" ID); }
		void _fini(void) { note("-" ID); }
		%s
		#ifndef STATUS
		#define STATUS 0
		#endif
		int _start(int argc, char **argv) { note(argc > 1 ? argv[1] : ID); return STATUS; }`, id, dependencies, body))
	path := filepath.Join(dir, id+".erl")
	driver := strings.Fields(testenv.This().Compiler("gcc -nostdlib -r"))
	testenv.Run(t, driver[0], append(driver[1:], "-o", path, object)...)
	if strip {
		testenv.Run(t, strings.TrimSuffix(driver[0], "gcc")+"strip", "--strip-unneeded", path)
	}
	return path
}

func TestERLLifetimes(t *testing.T) {
	for _, strip := range []bool{false, true} {
		dir := t.TempDir()
		app := buildERL(t, dir, "app", `"ping", "base",`, `int ping(int); int run(void) { return ping(5); }`, strip)
		buildERL(t, dir, "ping", `"pong",`, `int pong(int); int ping(int n) { return n ? pong(n - 1) + 1 : 0; }`, strip)
		buildERL(t, dir, "pong", `"ping", "base",`, `
			int ping(int); extern int table[];
			int *third = &table[2];
			int pong(int n) { return ping(n) + *third + table[1]; }`, strip)
		buildERL(t, dir, "base", "", `int table[] = {0, 10, 100}; __attribute__((common)) int tentative;`, strip)
		other := buildERL(t, dir, "other", `"base",`, "", strip)

		j := newJournal(t)
		m := must.Get(j.Load(app))
		j.says(t, "+base base +pong pong +ping ping +app app")
		equal(t, callInt(t, m, "run"), 5*111)
		equal(t, len(j.Pending()), 0)
		equal(t, fmt.Sprint(*m.ERL()), "{app 1.0  [ping base]}")
		fails(t, errorOf(j.Load(app)), nil, "the id app is already loaded")

		// Each module keeps its own _init and erl_id to itself.
		_, _, err := j.Lookup("_init")
		fails(t, err, tenon.ErrUndefined, "")
		init := must.Get(j.Find("pong").Lookup("_init"))
		owner, symbol := j.Locate(init.Addr + 1)
		equal(t, owner.ID()+" "+symbol.Name, "pong _init")

		must.Get(j.LoadWith(tenon.LoadOptions{Args: []string{"argument"}}, tenon.File(other)))
		j.says(t, "+other argument")
		fails(t, j.Find("pong").Unload(), tenon.ErrInUse, "used by "+app)
		m.SetSticky(true)
		fails(t, m.Unload(), tenon.ErrInUse, "sticky")
		m.SetSticky(false)
		must.Do(m.Unload())
		j.says(t, "-app -ping -pong")
		j.holds(t, "base other")

		// A cycle that was loaded by name goes as a group.
		must.Get(j.Load(filepath.Join(dir, "ping.erl")))
		j.says(t, "+pong pong +ping ping")
		j.Find("base").FlushSymbols()
		fails(t, errorOf(j.Find("base").Lookup("table")), tenon.ErrUndefined, "flushed")
		equal(t, int32(must.Get(j.Find("ping").Func("ping")).Call(1)), 111)
		must.Do(j.Find("pong").Unload())
		must.Do(j.Find("other").Unload())
		j.says(t, "-ping -pong -other -base")
		j.holds(t, "")
	}
}

func TestERLCollisions(t *testing.T) {
	var log bytes.Buffer
	dir := t.TempDir()
	handler := slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug})
	j := newJournal(t, tenon.WithLogger(slog.New(handler)))
	const which = `__attribute__((noipa)) int which(void) { return %d; }`
	first := must.Get(j.Load(buildERL(t, dir, "first", "", "__attribute__((weak))"+fmt.Sprintf(which, 1), false)))
	second := must.Get(j.Load(buildERL(t, dir, "second", "", fmt.Sprintf(which, 2)+`int run(void) { return which(); }`, false)))
	third := must.Get(j.Load(buildERL(t, dir, "third", "", fmt.Sprintf(which, 3), false)))
	equal(t, callInt(t, second, "run"), 1)
	equal(t, callInt(t, second, "which"), 2)
	if !strings.Contains(log.String(), "symbol=which wins="+first.Name()+" loses="+second.Name()) {
		t.Error(log.String())
	}
	must.Do(second.Unload())
	must.Do(first.Unload()) // third never referred to it
	_, owner, err := j.Lookup("which")
	must.Do(err)
	equal(t, owner, third)
}

func TestERLFailuresAreUndone(t *testing.T) {
	dir := t.TempDir()
	buildERL(t, dir, "base", "", `int late(void) { return 1; }`, false)
	failing := buildERL(t, dir, "failing", `"base",`, "#define STATUS 4", false)
	lacking := buildERL(t, dir, "lacking", `"base", "absent",`, "", false)
	var asked []string
	j := newJournal(t, tenon.WithDependencyFinder(func(id string) (tenon.Source, error) {
		asked = append(asked, id)
		data, err := os.ReadFile(filepath.Join(dir, id+".erl"))
		return tenon.Bytes(id, data), err
	}))
	waiting := must.Get(j.Load(buildERL(t, dir, "waiting", "", `int late(void); int run(void) { return late(); }`, false)))
	j.says(t, "+waiting waiting")

	fails(t, errorOf(j.Load(lacking)), fs.ErrNotExist, "lacking.erl: dependency absent")
	j.says(t, "")
	var status *tenon.StartError
	if _, err := j.Load(failing); !errors.As(err, &status) || status.Status != 4 {
		t.Errorf("got %v", err)
	}
	j.says(t, "+base base +failing failing -failing -base")
	j.holds(t, "waiting")
	equal(t, strings.Join(asked, " "), "base absent base")
	fails(t, panicOf(func() { callInt(t, waiting, "run") }), tenon.ErrPending, "late")

	must.Do(j.Define("late", func() int32 { return 2 }))
	equal(t, callInt(t, waiting, "run"), 2)
}
