// Package verity has an answer that may be unknown.
package verity

// Verity is Yes, No or Unknown.
type Verity int8

// The answers.
const (
	Unknown Verity = iota
	Yes
	No
)

// Of returns an answer that is known.
func Of(b bool) Verity {
	if b {
		return Yes
	}
	return No
}

// Not leaves Unknown as it is.
func (v Verity) Not() Verity {
	if v == Unknown {
		return Unknown
	}
	return Of(v == No)
}

// And is No if either is, even if the other is Unknown.
func (v Verity) And(w Verity) Verity {
	if v == No || w == No {
		return No
	}
	return min(v, w)
}
