//go:build !linux

package kmod

func fileIdentity(string) string { return "" }
