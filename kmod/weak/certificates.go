package weak

import (
	"crypto/x509"
	"slices"

	"tenon/kmod/internal/modsig"
)

// A kernel's record keeps the certificates that its modules depend on. Otherwise, where
// signatures are enforced, an update that is not given them would take those modules away.

// trusted returns the certificates that are given, after those that are remembered.
func (k *KernelPlan) trusted(options *Options) (all []*x509.Certificate) {
	for _, der := range k.folder.record.Certificates {
		if c, err := x509.ParseCertificate(der); err == nil && !options.ForgetCertificates {
			all = append(all, c)
		}
	}
	for _, c := range options.Check.Certificates {
		if !slices.ContainsFunc(all, c.Equal) {
			all = append(all, c)
		}
	}
	return all
}

// remember notes those of the certificates that have signed one of the chosen modules.
func (k *KernelPlan) remember(certificates []*x509.Certificate, chosen []*candidate) {
	for _, c := range certificates {
		if slices.ContainsFunc(chosen, func(m *candidate) bool { return modsig.SignedWith(m.forms[0].Bytes(), c) }) {
			k.next.Certificates = append(k.next.Certificates, c.Raw)
		}
	}
}
