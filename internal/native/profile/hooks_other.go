//go:build !(linux && (amd64 || arm64)) || go1.28 || tenon_reflect

package profile

func awaitProfiler() {}

func hasProfiled() bool { return false }

var _ = find
