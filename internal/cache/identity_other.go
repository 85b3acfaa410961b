//go:build !linux

package cache

// FileIdentity cannot vouch for any file on this system.
func FileIdentity(string) string { return "" }
