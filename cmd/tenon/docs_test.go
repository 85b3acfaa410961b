//go:build linux && amd64

package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"tenon/internal/testenv"
)

// TestDocs follows each page in an empty folder. A block whose first line is a comment
// with a file's name becomes that file. In a console block, each command must print
// what the page shows, where "..." stands for anything, or succeed if it shows nothing.
func TestDocs(t *testing.T) {
	testenv.Need(t, "gcc", "g++", "clang-19", "mipsel-linux-gnu-gcc", "arm-none-eabi-gcc",
		testenv.LibDir+"/libsqlite3.a")
	pages, _ := filepath.Glob(filepath.Join(testenv.Root(), "docs/*.md"))
	blocks := regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	fileName := regexp.MustCompile(`^(?:/\*|//|#) ([\w.-]+\.\w+|Makefile)(?: \*/)?\n`)
	for _, page := range append(pages, filepath.Join(testenv.Root(), "README.md")) {
		t.Run(filepath.Base(page), func(t *testing.T) {
			t.Parallel()
			dir, content := t.TempDir(), string(testenv.Read(t, page))
			checkLinks(t, page, content)
			for _, block := range blocks.FindAllStringSubmatch(content, -1) {
				if name := fileName.FindStringSubmatch(block[2]); name != nil {
					if err := os.WriteFile(filepath.Join(dir, name[1]), []byte(block[2]), 0o644); err != nil {
						t.Fatal(err)
					}
				} else if block[1] == "console" {
					for _, exchange := range strings.Split("\n"+block[2], "\n$ ")[1:] {
						follow(t, dir, exchange)
					}
				}
			}
		})
	}
}

func follow(t *testing.T, dir, exchange string) {
	command, shown, _ := strings.Cut(strings.ReplaceAll(exchange, "\\\n", " "), "\n")
	addSamples(t, dir, command)
	cmd := exec.Command("sh", "-c", command)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"), "XDG_CACHE_HOME="+dir)
	output, err := cmd.CombinedOutput()
	shown = strings.TrimSpace(shown)
	pattern := strings.ReplaceAll(regexp.QuoteMeta(shown), `\.\.\.`, ".*")
	if !regexp.MustCompile(`(?s)^`+pattern+`$`).MatchString(strings.TrimSpace(string(output))) || shown == "" && err != nil {
		t.Fatalf("$ %s\n%s\n(%v) but the page shows:\n%s", command, output, err, shown)
	}
}

func checkLinks(t *testing.T, page, content string) {
	for _, link := range regexp.MustCompile(`\]\(([\w./-]+)(?:#[\w-]+)?\)`).FindAllStringSubmatch(content, -1) {
		if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
			t.Error(err)
		}
	}
}
