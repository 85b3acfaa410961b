package weak

import (
	"crypto/x509"
	"slices"

	"tenon/kmod"
	"tenon/kmod/internal/modsig"
	"tenon/kmod/internal/usage"
)

// A kernel's record keeps the certificates that its modules depend on, and the types that the
// user has vouched for. Otherwise an update that is not given them would take those modules away.

// checkOptions returns how the kernel's modules are judged.
func (k *KernelPlan) checkOptions(options *Options) kmod.Options {
	check := options.Check
	check.Each, check.Quick, check.IgnoreFolders, check.BuiltFor = false, false, nil, nil
	check.Certificates = k.trusted(options)
	check.Vouched = slices.Concat(k.folder.record.Vouched, check.Vouched)
	return check
}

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

// remember notes those of the certificates that have signed one of the chosen modules, and
// the changed types that these use.
func (k *KernelPlan) remember(check kmod.Options, chosen []*candidate) {
	for _, m := range chosen {
		for _, p := range m.warnings {
			isVouched := p.Kind == kmod.KindLayoutChanged && usage.Change{Type: p.Type}.IsAmong(check.Vouched)
			if isVouched && !slices.Contains(k.next.Vouched, p.Type) {
				k.next.Vouched = append(k.next.Vouched, p.Type)
			}
		}
	}
	for _, c := range check.Certificates {
		if slices.ContainsFunc(chosen, func(m *candidate) bool { return modsig.SignedWith(m.forms[0].Bytes(), c) }) {
			k.next.Certificates = append(k.next.Certificates, c.Raw)
		}
	}
}
