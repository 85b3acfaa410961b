package bindgen

import (
	"bytes"
	"errors"
	"fmt"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"tenon/bindgen/internal/gosource"
	"tenon/internal/native/image"
	"tenon/internal/object"
	"tenon/internal/text"
)

// PackageIn returns the name for a package in a folder: that of the Go files there, or else one
// made from the folder's own.
func PackageIn(dir string) string {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		name := entry.Name()
		if filepath.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			continue
		}
		const mode = parser.PackageClauseOnly | parser.ParseComments
		f, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, name), nil, mode)
		isIgnored := err != nil || len(f.Comments) > 0 && f.Comments[0].List[0].Text == "//go:build ignore"
		if !isIgnored {
			return f.Name.Name
		}
	}
	dir, _ = filepath.Abs(dir)
	return strings.ToLower(strings.ReplaceAll(text.Underscored(filepath.Base(dir)), "_", ""))
}

// CheckFolder returns an error if the package's files would replace one in dir that was not
// generated.
func (p *Package) CheckFolder(dir string) error {
	for _, f := range p.Files {
		path := filepath.Join(dir, f.Name)
		old, err := os.ReadFile(path) // not by package object, for which it would be an input
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return err
		}
		if !isGenerated(old) {
			return fmt.Errorf("%s was not made by tenon bind, and would be overwritten", text.Printable(path))
		}
	}
	return nil
}

func isGenerated(content []byte) bool {
	if f, err := object.Parse("", content); err == nil {
		return f.Section(image.Section) != nil
	}
	return bytes.HasPrefix(content, []byte(strings.TrimSpace(gosource.Notice))) // git may have changed the line's end
}
