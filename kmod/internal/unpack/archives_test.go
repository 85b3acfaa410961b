//go:build linux

package unpack

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

var huge = flag.Bool("huge", false, "have rpmbuild write a numbered payload, which takes a file of 4 GiB")

// someFiles writes files of any size, some of them with long names or with a tar header inside.
func someFiles(t testing.TB, count, most int) (dir string, files map[string][]byte) {
	dir, files = t.TempDir(), map[string][]byte{}
	random := rand.New(rand.NewPCG(1, 2))
	for i := range count {
		content := make([]byte, 1+random.IntN(most))
		for j := 0; j < len(content); j += 1 + random.IntN(40) {
			content[j] = byte(random.Uint32())
		}
		if i%5 == 0 && len(content) > 2048 {
			copy(content[1024+257:], "ustar")
		}
		name := fmt.Sprintf("opt/%03d%s", i, bytes.Repeat([]byte("x"), i%3*70))
		files[name] = content
		must.Do(os.MkdirAll(dir+"/opt", 0o755))
		must.Do(os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
	return dir, files
}

// buildDeb packs the files in xz blocks, which are small so that there are many.
func buildDeb(t testing.TB, dir string) []byte {
	return []byte(testenv.Run(t, "sh", "-ec", `cd "$0"; echo 2.0 >debian-binary
		printf 'Package: p\nVersion: 1:2-3\nArchitecture: arm64\n' >control; md5sum opt/* >md5sums
		tar -czf control.tar.gz ./control ./md5sums; tar --sort=name -c ./opt | xz -0 --block-size=100001 >data.tar.xz
		ar rc p.deb debian-binary control.tar.gz data.tar.xz; cat p.deb`, dir))
}

func buildRPM(t testing.TB, dir, more, payload string) []byte {
	testenv.Need(t, "rpmbuild")
	spec := "Name: p\nVersion: 2\nRelease: 3\nSummary: none\nLicense: none\nBuildArch: noarch\nAutoReqProv: no\n" +
		"%description\n%install\ncp -r " + dir + "/opt %{buildroot}; cd %{buildroot}/opt\n" +
		"ln 000 00; ln -s 000 link; touch empty; echo text >../ghost; " + more + "\n%files\n/opt\n%ghost /ghost\n"
	testenv.Run(t, "rpmbuild", "--quiet", "-bb", "-D", "_topdir "+dir, "-D", "_tmppath "+dir,
		"-D", "__os_install_post %{nil}", "-D", "_binary_payload "+payload,
		testenv.Write(t, "p.spec", []byte(spec)))
	return testenv.Read(t, dir+"/RPMS/noarch/p-2-3.noarch.rpm")
}

func checkWalk(t *testing.T, p *Package, want map[string][]byte) {
	t.Helper()
	got := map[string][]byte{}
	err := p.Walk(func(name string, content io.Reader) (err error) {
		if name != "opt/00huge" {
			got[name], err = io.ReadAll(content)
		}
		return err
	})
	if err != nil || !maps.EqualFunc(got, want, bytes.Equal) {
		t.Errorf("%d files differ from the %d that were packed: %v", len(got), len(want), err)
	}
}

func TestGleanedFilesAreExact(t *testing.T) {
	dir, files := someFiles(t, 60, 30_000)
	p := must.Get(OpenPackage("p", buildDeb(t, dir)))
	names := slices.Sorted(maps.Keys(files))
	if p.Version != "1:2-3" || p.Architecture != "arm64" || !slices.Equal(must.Get(p.Files()), names) {
		t.Fatal("the package says", p.Version, p.Architecture, p.files)
	}
	checkWalk(t, p, files)
	all := func(string) bool { return true }
	for i, name := range names {
		gleaned := p.Glean(name, all)
		for found, content := range gleaned {
			if !bytes.Equal(content, files[found]) {
				t.Errorf("%s differs", found)
			}
		}
		if atAnEnd := i < 30 || i == 59; atAnEnd && (gleaned[name] == nil || len(gleaned) > 30) {
			t.Errorf("for %s, %d files were read, and it is not among them", name, len(gleaned))
		}
	}
	p.sums[names[0]] = p.sums[names[1]]
	if p.Glean(names[0], all)[names[0]] != nil {
		t.Error("a file with the wrong sum was taken")
	}
}

func TestRPMPayloads(t *testing.T) {
	dir, files := someFiles(t, 9, 100)
	for _, payload := range []string{"w1.gzdio", "w1.xzdio", "w1T2.xzdio", "w1.zstdio", "w.ufdio"} {
		checkWalk(t, must.Get(OpenPackage("p", buildRPM(t, dir, "", payload))), files)
	}
	if *huge {
		checkWalk(t, must.Get(OpenPackage("p", buildRPM(t, dir, "truncate -s 4G 00huge", "w1.zstdio"))), files)
	}
	// The same payload with numbered entries, as RPM 6 writes it.
	p := must.Get(OpenPackage("p", buildRPM(t, dir, "", "w.ufdio")))
	var numbered []byte
	must.Do(WalkCpio(bytes.NewReader(p.payload), func(e CpioEntry, content io.Reader) error {
		index := slices.IndexFunc(p.numbered, func(listed CpioEntry) bool { return "."+listed.Name == e.Name })
		numbered = fmt.Appendf(numbered, "07070X%08x\x00\x00%s", index, must.Get(io.ReadAll(content)))
		numbered = append(numbered, make([]byte, -e.Size&3)...)
		return nil
	}))
	p.payload = append(numbered, p.payload[bytes.LastIndex(p.payload, []byte("070701")):]...)
	checkWalk(t, p, files)
	if listed := must.Get(p.Files()); p.Version != "2-3" || p.Architecture != "noarch" || len(listed) != len(files)+1 {
		t.Error("the package says", p.Version, p.Architecture, listed)
	}
}

func FuzzPackage(f *testing.F) {
	dir, _ := someFiles(f, 3, 10)
	f.Add(buildDeb(f, dir))
	f.Add(buildRPM(f, dir, "", "w.ufdio"))
	f.Fuzz(func(_ *testing.T, data []byte) {
		xzBlocks(data)
		if p, err := OpenPackage("p", data); err == nil {
			_ = p.Walk(func(string, io.Reader) error { return nil })
			for _, name := range p.files[:min(len(p.files), 3)] {
				p.Glean(name, func(string) bool { return true })
			}
		}
	})
}
