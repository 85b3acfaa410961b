//go:build linux

package weak_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"testing"

	"tenon/internal/testenv/must"
	"tenon/kmod"
	"tenon/kmod/weak"
)

// Builds of a chain of modules come and go at random. Whatever went before, what is
// carried must load, be of one release where that has both ends of a dependency, and be
// what a first run would have made.
func TestRandomHistories(t *testing.T) {
	s, random := newSystem(t, "6.5"), rand.New(rand.NewPCG(1, 2))
	names := []string{"low", "middle", "high"}
	carried := 0
	for step := range 40 {
		for range 2 {
			level := random.IntN(len(names))
			file := fmt.Sprintf("6.%d/extra/%s.ko", 1+random.IntN(3), names[level])
			body := offers("api_"+names[level], 1+random.IntN(5)/4)
			if level > 0 {
				body += uses("api_"+names[level-1], 1)
			}
			switch random.IntN(5) {
			case 0:
				s.remove(file)
			case 1:
				s.module(file, body, onlyFor(1))
			default:
				s.module(file, body)
			}
		}
		s.updateAll()
		dir := s.host("6.5/weak-updates")
		links, _ := os.ReadDir(dir)
		carried += len(links)
		if len(links) > 0 {
			for _, v := range must.Get(s.root.CheckFiles(must.Get(s.root.Kernels()), []string{dir}, kmod.Options{}))[0] {
				if !v.Loads {
					t.Fatalf("step %d: %s will not load: %v", step, v.Module, v.Problems)
				}
				for _, provider := range v.Needs {
					own := path.Join(path.Dir(must.Get(os.Readlink(v.Module))), path.Base(provider))
					if _, err := os.Stat(s.host(own)); err == nil && must.Get(os.Readlink(provider)) != own {
						t.Fatalf("step %d: %s is mixed with another release's %s", step, v.Module, provider)
					}
				}
			}
		}
		first := s.clone(t)
		must.Get(weak.RemoveKernel(first.root, "6.5", false))
		var want []string
		for _, change := range must.Get(weak.NewPlan(first.root, weak.Options{})).Kernels[0].Changes {
			want = append(want, path.Base(change.Path)+" -> "+change.Source[len("/lib/modules/"):])
		}
		s.carries("6.5", want...)
	}
	if carried < 40 {
		t.Errorf("only %d links were ever made", carried)
	}
}
