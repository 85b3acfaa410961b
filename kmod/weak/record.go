package weak

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
)

const (
	// stateFolder, in a kernel's folder, holds all that tenon keeps for itself.
	stateFolder = ".tenon"
	recordFile  = stateFolder + "/weak-updates.json"
	// recordVersion changes whenever an older tenon would misread a record.
	recordVersion = 2
)

// A record says what the last finished update left in one weak-updates folder, and
// what remains to be done. Its maps go by paths below that folder.
type record struct {
	Version int              `json:"version"`
	Entries map[string]entry `json:"entries,omitempty"`
	// Idle are sources that the kernel cannot use now, and that no folder would show again.
	Idle []entry `json:"idle,omitempty"`
	// Certificates, in DER, were given to an update and have signed one of the entries.
	Certificates [][]byte `json:"certificates,omitempty"`
	// Vouched are the changed types that the user lets the entries use.
	Vouched []string `json:"vouched,omitempty"`
	// Unfinished is set before an update changes anything, and cleared after.
	Unfinished bool `json:"unfinished,omitempty"`
	// Copies holds the digests of the copies that such an update may have left.
	Copies map[string][]string `json:"copies,omitempty"`
	// Stale names the modules that changed since the initramfs was looked at.
	Stale []string `json:"stale,omitempty"`
}

// An entry is a link or a copy.
type entry struct {
	Source string `json:"source"`
	stamp
	lineage
	// Copy is the SHA-256 of a copy.
	Copy string `json:"copy,omitempty"`
	// Upgraded is set when a source is added again as another file of the same path,
	// until that path is next named as removed.
	Upgraded bool `json:"upgraded,omitempty"`
}

// A stamp tells one version of a source from the next.
type stamp struct {
	Checksum uint32 `json:"crc32"`
	Modified int64  `json:"mtime_ns"`
}

// readRecord takes a missing or damaged record for an empty one. That loses nothing:
// links need no record, and the copies are then left alone.
func readRecord(host string) (record, error) {
	info, err := os.Lstat(host)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular() {
		return record{}, nil
	}
	data, err := os.ReadFile(host)
	if err != nil {
		return record{}, err
	}
	var r record
	err = json.Unmarshal(data, &r)
	if r.Version > recordVersion {
		return record{}, fmt.Errorf("%s has version %d, and this tenon reads up to %d; upgrade tenon", host, r.Version, recordVersion)
	}
	if err != nil {
		return record{Unfinished: true}, nil
	}
	return r, nil
}

func (r record) encode() []byte {
	r.Version = recordVersion
	data, _ := json.MarshalIndent(r, "", "\t") // nothing in a record can fail
	return append(data, '\n')
}

func (r *record) all() (all []memory) {
	for _, rest := range slices.Sorted(maps.Keys(r.Entries)) {
		all = append(all, memory{entry: r.Entries[rest], rest: rest})
	}
	for _, e := range r.Idle {
		all = append(all, memory{entry: e})
	}
	return all
}

// isPrecious reports whether the record holds anything that could not be worked out again.
func (r *record) isPrecious() bool {
	return len(r.Copies)+len(r.Certificates)+len(r.Idle)+len(r.Vouched) > 0 ||
		slices.ContainsFunc(slices.Collect(maps.Keys(r.Entries)), r.mayOwn)
}

func (r *record) mayOwn(rest string) bool { return r.Entries[rest].Copy != "" || r.Copies[rest] != nil }

func (r *record) owns(rest, digest string) bool {
	return r.Entries[rest].Copy == digest || slices.Contains(r.Copies[rest], digest)
}
