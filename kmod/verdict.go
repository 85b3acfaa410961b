package kmod

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
)

// Errno is the name of an error number.
type Errno string

// The errors that a loader returns.
const (
	EBADMSG      Errno = "EBADMSG"
	EINVAL       Errno = "EINVAL"
	EKEYREJECTED Errno = "EKEYREJECTED"
	ELOOP        Errno = "ELOOP"
	ENOENT       Errno = "ENOENT"
	ENOEXEC      Errno = "ENOEXEC"
	EPERM        Errno = "EPERM"
)

// Verdict is one kernel's answer to one module.
type Verdict struct {
	// Module is the module's Path, and Kernel the kernel's Name.
	Module string `json:"module"`
	Kernel string `json:"kernel"`
	// Loads is set if the kernel would get as far as the module's own init function,
	// for all that could be checked.
	Loads bool `json:"loads"`
	// Errno is what the kernel would return. It is empty if the module loads, or
	// could not be read.
	Errno Errno `json:"errno"`
	// Problems are in the order in which the loader would meet them, so the root
	// cause comes first.
	Problems []Problem `json:"problems"`
	// Warnings, such as taints, do not stop the module.
	Warnings []Problem `json:"warnings"`
	// Unchecked names the checks that were left out, or that input was lacking for.
	Unchecked []string `json:"unchecked"`
	// Needs holds the Path of each other module of the set whose exports it uses.
	Needs []string `json:"needs,omitempty"`
	// Classes has the class of each import from the kernel, if the kernel has a
	// stable ABI list.
	Classes map[string]Class `json:"classes,omitempty"`
	// Causes say why its CRCs changed, if the kernel that it was built for is at hand.
	Causes []Cause `json:"causes,omitempty"`
	// Err says why the file could not be read.
	Err error `json:"-"`
}

// Fits reports whether the module loads, finds the kernel's types as it knows them, and meets
// Options.RequireStable.
func (v *Verdict) Fits() bool { return len(v.Problems) == 0 }

// MarshalJSON adds "fits" to the fields.
func (v Verdict) MarshalJSON() ([]byte, error) {
	type fields Verdict
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false) // the caller's encoder decides
	err := encoder.Encode(struct {
		fields
		Fits bool `json:"fits"`
	}{fields(v), v.Fits()})
	return out.Bytes(), err
}

// Problem is one reason for a refusal, or a warning.
type Problem struct {
	Kind    Kind   `json:"kind"`
	Symbol  string `json:"symbol,omitempty"`
	Message string `json:"message"`
	// Advice says what to do about it.
	Advice string `json:"advice,omitempty"`
	// Errno is what this problem alone would make the kernel return.
	Errno Errno `json:"errno,omitempty"`
	// Type and Moves say what has changed in a layout.
	Type  string `json:"type,omitempty"`
	Moves []Move `json:"members,omitempty"`

	stage stage
}

// A stage is a step of the loader, in order. The first that fails sets the errno.
type stage int8

const (
	stageUnpack stage = iota
	stageSignature
	stageFormat
	stageBlacklist
	stageLayout
	stageModinfo
	stageSections
	stageSymbols // here the loader goes on after a failure, and the last one counts
	stageRelocations
	stageExports
	stageBTF
	stageInit
	stageTypes // this and the next are not the kernel's
	stagePolicy
)

func (v *Verdict) refuse(s stage, errno Errno, p Problem) {
	p.stage, p.Errno = s, errno
	v.Problems = append(v.Problems, p)
}

func (v *Verdict) warn(p Problem) { v.Warnings = append(v.Warnings, p) }

func (v *Verdict) skip(check string) {
	if !slices.Contains(v.Unchecked, check) {
		v.Unchecked = append(v.Unchecked, check)
	}
}

// refuseIf refuses where the kernel has a rule, and lists the check as unchecked
// where that is unknown.
func (v *Verdict) refuseIf(rule verity, s stage, errno Errno, p Problem) {
	if rule == yes {
		v.refuse(s, errno, p)
		return
	}
	if rule == unknown {
		v.skip(string(p.Kind))
	}
	p.Message += "; some kernels refuse that"
	v.warn(p)
}

func (v *Verdict) conclude() {
	slices.SortStableFunc(v.Problems, func(a, b Problem) int { return cmp.Compare(a.stage, b.stage) })
	for i, p := range v.Problems {
		if i == 0 || v.Problems[0].stage == stageSymbols && p.stage == stageSymbols {
			v.Errno = p.Errno
		}
	}
	v.Loads = v.Errno == ""
}
