package kmod

import (
	"fmt"
)

// Strategy says which classes of symbol a module may use.
type Strategy string

// The strategies, from the most cautious on. The last three differ in when Address
// symbols are bound.
const (
	StrategySupported       Strategy = "supported"
	StrategyWeakUnsupported Strategy = "weak-unsupported"
	StrategyExported        Strategy = "exported"
	StrategyLinkTime        Strategy = "link-time"
	StrategyLoadTime        Strategy = "load-time"
	StrategyRelink          Strategy = "relink"
)

// ParseStrategy checks the name of a strategy.
func ParseStrategy(name string) (Strategy, error) {
	switch s := Strategy(name); s {
	case StrategySupported, StrategyWeakUnsupported, StrategyExported, StrategyLinkTime, StrategyLoadTime, StrategyRelink:
		return s, nil
	}
	return "", fmt.Errorf("no strategy %q: expected supported, weak-unsupported, exported, link-time, load-time or relink", name)
}

// Allows reports whether a module may refer to a symbol of a class, weakly or not.
func (s Strategy) Allows(class Class, weak bool) bool {
	switch class {
	case Supported:
		return true
	case Unsupported:
		return s != StrategySupported && (weak || s != StrategyWeakUnsupported)
	case Address:
		return s == StrategyLinkTime || s == StrategyLoadTime || s == StrategyRelink
	}
	return false
}
