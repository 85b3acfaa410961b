package main

import (
	"fmt"
	"io"
	"strings"

	"tenon/internal/text"
	"tenon/kmod"
	"tenon/kmod/relink"
)

// moduleInfo is what inspect says of a kernel module.
type moduleInfo struct {
	*kmod.Module
	Kind    string `json:"kind"`
	Machine string `json:"machine"`
	Signer  string `json:"signer,omitempty"`
	// Binding is nil unless the module is prepared.
	Binding *relink.Info `json:"binding,omitempty"`
}

func inspectModule(path string) (*moduleInfo, error) {
	m, err := kmod.OpenModule(path)
	if err != nil {
		return nil, err
	}
	binding, err := relink.Describe(m)
	return &moduleInfo{m, "kernel module", m.Machine(), m.Signer(), binding}, err
}

func (m *moduleInfo) write(w io.Writer) {
	fmt.Fprintf(w, "%s: %s for %s\n", text.Printable(m.Path), m.Kind, m.Machine)
	writeFields(w, [][2]string{
		{"name", m.Name}, {"vermagic", strings.TrimSpace(m.Vermagic)}, {"license", m.License},
		{"depends", strings.Join(m.Depends, ", ")}, {"namespaces", strings.Join(m.Namespaces, ", ")},
		{"compression", string(m.Compression)}, {"signer", m.Signer},
	})
	if m.Binding != nil {
		writeBinding(w, "  ", m.Binding)
	}

	fmt.Fprintf(w, "  needs %s\n", text.Count(len(m.Imports), "symbol"))
	needs := text.Table{Indent: "    "}
	for _, wanted := range m.Imports {
		needs.Add(wanted.Name, when(wanted.HasCRC, wanted.CRC.String()), when(wanted.Weak, "weak"))
	}
	needs.Write(w)

	fmt.Fprintf(w, "  offers %s\n", text.Count(len(m.Exports), "symbol"))
	offers := text.Table{Indent: "    "}
	for _, e := range m.Exports {
		offers.Add(e.Name, e.CRC.String(), exportNotes(&e))
	}
	offers.Write(w)
}
