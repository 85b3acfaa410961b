package kmod

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"tenon/kmod/internal/relocs"
	"tenon/kmod/internal/verity"
)

const yes, no, unknown = verity.Yes, verity.No, verity.Unknown

// Errno is the name of an error number.
type Errno string

// The errors that a loader returns.
const (
	EACCES       Errno = "EACCES"
	EBADMSG      Errno = "EBADMSG"
	EEXIST       Errno = "EEXIST"
	EINVAL       Errno = "EINVAL"
	EKEYREJECTED Errno = "EKEYREJECTED"
	ELOOP        Errno = "ELOOP"
	ENOENT       Errno = "ENOENT"
	ENOEXEC      Errno = "ENOEXEC"
	ENOMEM       Errno = "ENOMEM"
	ENOSYS       Errno = "ENOSYS"
	EPERM        Errno = "EPERM"
)

// Verdict is one kernel's answer to one module.
type Verdict struct {
	// Module is the module's Path, and Kernel the kernel's Name.
	Module string `json:"module"`
	Kernel string `json:"kernel"`
	// Loads is set if the kernel would get as far as the module's own init function,
	// for all that could be checked. It is not set if tenon cannot tell.
	Loads bool `json:"loads"`
	// Errno is what the kernel would return. It is empty if the module loads, or if
	// tenon cannot tell.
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

	trusted   verity.Verity  // whether the kernel finds its signature good
	postponed []relocs.Fault // until the weak imports are resolved
}

// Fits reports whether the module loads, finds the kernel's types as it knows them, and meets
// Options.RequireStable.
func (v *Verdict) Fits() bool { return len(v.Problems) == 0 }

// CannotTell reports whether the module's fate hangs on something that could not be judged or
// read. Each of the Problems that is a Doubt then says what to supply.
func (v *Verdict) CannotTell() bool { return !v.Loads && v.Errno == "" }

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
	// Doubt is set if this could not be judged, so the kernel may or may not refuse it.
	Doubt bool `json:"doubt,omitempty"`
	// Type and Moves say what has changed in a layout.
	Type  string `json:"type,omitempty"`
	Moves []Move `json:"members,omitempty"`

	stage   stage
	derails bool // the loader may never get to a later stage
}

// A stage is a step of the loader, in order. The first that fails sets the errno.
type stage int8

const (
	stageAdmission stage = iota
	stageUnpack
	stageSignature
	stageFormat
	stageBlacklist
	stageLayout
	stageModinfo
	stageSections
	stageMemory
	stageTables
	stageSymbols // here the loader goes on after a failure, and the last one counts
	stageRelocations
	stageExports
	stageBTF
	stageSysfs
	stageInit
	stageUnchecked // this and those below are not the kernel's
	stageTypes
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

// doubt is for what would decide the module's fate, and cannot be judged.
func (v *Verdict) doubt(s stage, p Problem) {
	p.Doubt = true
	v.refuse(s, "", p)
}

// refuseIf refuses where the kernel has a rule, warns where it has not, and doubts where that is unknown.
func (v *Verdict) refuseIf(rule verity.Verity, s stage, errno Errno, p Problem) {
	if rule == yes {
		v.refuse(s, errno, p)
		return
	}
	p.Message += "; some kernels refuse that"
	if rule == no {
		v.warn(p)
		return
	}
	p.Advice = "Name the kernel's image with its config, or its package. Or else: " + p.Advice
	v.doubt(s, p)
}

// doubtUnchecked takes every check that was left out as one that might fail.
func (v *Verdict) doubtUnchecked() {
	if len(v.Unchecked) > 0 {
		v.doubt(stageUnchecked, Problem{Kind: KindUnchecked,
			Message: "the kernel's files do not allow every check",
			Advice:  "Name the kernel's package or an installed kernel, and the kernel that the module was built for."})
	}
}

// conclude gives the answer. It may be called again after more problems are found.
func (v *Verdict) conclude() {
	slices.SortStableFunc(v.Problems, func(a, b Problem) int { return cmp.Compare(a.stage, b.stage) })
	if i := slices.IndexFunc(v.Problems, func(p Problem) bool { return p.derails }); i >= 0 {
		last := v.Problems[i].stage
		v.Problems = slices.DeleteFunc(v.Problems, func(p Problem) bool { return p.stage > last })
	}
	refused := slices.ContainsFunc(v.Problems, func(p Problem) bool { return p.Errno != "" })
	v.Problems = slices.DeleteFunc(v.Problems, func(p Problem) bool {
		settled := p.Doubt && refused
		if settled && p.Kind != KindUnchecked {
			v.warn(p)
		}
		return settled
	})
	for i, p := range v.Problems {
		if i == 0 || v.Problems[0].stage == stageSymbols && p.stage == stageSymbols {
			v.Errno = p.Errno
		}
	}
	v.Loads = !refused && !slices.ContainsFunc(v.Problems, func(p Problem) bool { return p.Doubt })
}
