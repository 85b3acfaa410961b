package depmod

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"tenon/internal/text"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/rootfs"
)

// Order is how depmod chooses among modules of one name.
type Order struct {
	folders   []string
	overrides []string // a folder and a module's name
	excluded  []string
}

// ReadOrder reads the root's depmod.d folders, as they apply to a release.
func ReadOrder(r rootfs.Root, release string) (*Order, error) {
	files := map[string]string{}
	for _, dir := range ConfigDirs() {
		entries, err := r.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if name := entry.Name(); strings.HasSuffix(name, ".conf") && files[name] == "" && !entry.IsDir() {
				files[name] = dir + "/" + name
			}
		}
	}
	order := new(Order)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content, err := r.File(files[name]).Text() // empty if masked by a link to /dev/null
		if err != nil {
			return nil, err
		}
		order.parse(content, release)
	}
	if len(order.folders) == 0 {
		order.folders = []string{"updates"}
	}
	return order, nil
}

// parse skips what it does not understand, as depmod does.
func (o *Order) parse(content, release string) {
	for _, line := range text.Lines(strings.NewReplacer("\\\n", "", "\\\r\n", "").Replace(content)) {
		switch words := strings.Fields(line); {
		case words[0] == "search":
			o.folders = append(o.folders, words[1:]...)
		case words[0] == "exclude":
			o.excluded = append(o.excluded, words[1:]...)
		case words[0] == "override" && len(words) >= 4:
			if matches, _ := regexp.MatchString(words[2], release); matches || words[2] == "*" {
				o.overrides = append(o.overrides, path.Join(words[3], words[1]))
			}
		}
	}
}

// Rank places a module by its path below the kernel's folder, such as
// "extra/foo.ko". The lower rank wins; between equals, depmod takes whichever it
// meets first. The result is false if depmod does not look there at all.
func (o *Order) Rank(relative string) (rank int, searched bool) {
	dir := path.Dir(relative)
	for folder := range strings.SplitSeq(dir, "/") {
		if folder == "build" || folder == "source" || slices.Contains(o.excluded, folder) {
			return 0, false
		}
	}
	// An override is compared with the file's own name, dashes and all. The last one wins.
	for i, override := range slices.Backward(o.overrides) {
		if override == path.Join(dir, ko.FileStem(relative)) {
			return -1 - i, true
		}
	}
	rank = slices.IndexFunc(o.folders, func(folder string) bool { return strings.HasPrefix(relative, folder+"/") })
	if rank < 0 {
		rank = slices.Index(o.folders, "built-in")
	}
	if rank < 0 {
		rank = len(o.folders)
	}
	return rank, true
}

// ConfigDirs returns the folders in a root that configure depmod. Of two files
// of one name, the earlier counts.
func ConfigDirs() []string {
	return []string{"/etc/depmod.d", "/run/depmod.d", "/usr/local/lib/depmod.d", "/usr/lib/depmod.d", "/lib/depmod.d"}
}
