package kmod

import (
	"crypto/x509"
	"errors"
	"strings"

	"tenon/internal/text"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/modsig"
	"tenon/kmod/internal/vmlinux"
)

// ReadCertificates reads a file of X.509 certificates, in PEM or DER.
func ReadCertificates(path string) ([]*x509.Certificate, error) { return modsig.ReadCertificates(path) }

// policy is what a kernel's config, its parameters and the running system demand.
type policy struct {
	enforced, lockedDown bool
	known                bool // false if the config may demand more
	blacklist            []string
}

func (t *target) readPolicy() policy {
	c, _ := t.Config() // judge reports the error
	p := policy{
		enforced: t.EnforceSignatures || c.Has("CONFIG_MODULE_SIG_FORCE"),
		lockedDown: c.Has("CONFIG_LOCK_DOWN_KERNEL_FORCE_INTEGRITY") ||
			c.Has("CONFIG_LOCK_DOWN_KERNEL_FORCE_CONFIDENTIALITY"),
		known: c != nil,
	}
	// The next kernel boots as the running one did, so its state counts for all.
	p.enforced = p.enforced || strings.HasPrefix(t.System.Read("/sys/module/module/parameters/sig_enforce"), "Y")
	lockdown := t.System.Read("/sys/kernel/security/lockdown")
	p.lockedDown = p.lockedDown || strings.Contains(lockdown, "[") && !strings.Contains(lockdown, "[none]")
	for _, line := range []string{c["CONFIG_CMDLINE"], t.System.Read("/proc/cmdline"), t.Cmdline} {
		for word := range strings.FieldsSeq(line) {
			if word == "--" { // the rest is for init
				break
			}
			name, value, _ := strings.Cut(strings.ReplaceAll(word, `"`, ""), "=")
			switch ko.Underscored(name) {
			case "module.sig_enforce":
				p.enforced = p.enforced || value == "" || value == "on" || strings.ContainsAny(value[:1], "1yYtT")
			case "lockdown":
				p.lockedDown = p.lockedDown || (value == "integrity" || value == "confidentiality") &&
					(c == nil || c.Has("CONFIG_SECURITY_LOCKDOWN_LSM"))
			case "module_blacklist":
				p.blacklist = strings.Split(value, ",")
			}
		}
	}
	return p
}

func (t *target) readKeys() (keys modsig.Keyring, complete bool) {
	keys = append(keys, t.Certificates...)
	// The keys that the machine's owner has enrolled with mokutil.
	const mokList = "/sys/firmware/efi/efivars/MokListRT-605dab50-e046-4300-abb6-3dd810dd8b23"
	keys = keys.WithAllIn([]byte(t.System.Read(mokList)))
	facts, err := t.Facts()
	if err != nil {
		return keys, false
	}
	return keys.WithAllIn(facts.Certificates), true
}

func (t *target) checkSignature(v *Verdict, c *ko.Contents) {
	if t.has(vmlinux.Signatures) == no {
		return
	}
	body, data, err := modsig.Parse(c.Whole)
	if errors.Is(err, modsig.ErrPostQuantum) && t.has(vmlinux.PostQuantum) != no {
		if !data.Attributes || t.has(vmlinux.LaxAttributes) != no {
			v.skip("signature")
			return
		}
		err = modsig.ErrAttributes
	}
	if err == nil {
		keys, complete := t.keys()
		if err = keys.Verify(body, data); errors.Is(err, modsig.ErrUnknownKey) && !complete {
			v.skip("signature")
			return
		}
	}
	p := Problem{Kind: KindUnsigned, Advice: "Sign the module with a key that the kernel trusts. " +
		"If it trusts more than its built-in keys, name their certificates."}
	switch {
	case err == nil:
		return
	case errors.Is(err, modsig.ErrMismatch), errors.Is(err, modsig.ErrAttributes),
		errors.Is(err, modsig.ErrBadSignature):
		errno := EKEYREJECTED
		if errors.Is(err, modsig.ErrBadSignature) {
			errno = EBADMSG
		}
		v.refuse(stageSignature, errno, Problem{Kind: KindBadSignature, Message: err.Error(),
			Advice: "Sign the module again with the kernel's sign-file, after the last change to it."})
		return
	case errors.Is(err, modsig.ErrUnknownKey):
		p.Kind, p.Message = KindUnknownKey,
			text.Printablef("it is signed with a key that the kernel does not have (%s)", data.Signer())
	default:
		p.Message = err.Error()
	}
	switch policy := t.policy(); {
	case policy.enforced:
		p.Message += ", and signatures are enforced"
		v.refuse(stageSignature, EKEYREJECTED, p)
	case policy.lockedDown:
		p.Message += ", and the kernel is locked down"
		v.refuse(stageSignature, EPERM, p)
	case !policy.known:
		v.skip("signature")
	default:
		v.warn(Problem{Kind: p.Kind, Message: "taints the kernel (E): " + p.Message})
	}
}
