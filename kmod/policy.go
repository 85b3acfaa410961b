package kmod

import (
	"errors"
	"strings"

	"tenon/internal/text"
)

// policy is what a kernel's config, its parameters and the running system demand.
type policy struct {
	enforced, lockedDown bool
	known                bool // false if the config may demand more
	blacklist            []string
}

func (t *target) readPolicy() policy {
	c, _ := t.options() // judge reports the error
	p := policy{
		enforced:   t.EnforceSignatures || c.has("CONFIG_MODULE_SIG_FORCE"),
		lockedDown: c.has("CONFIG_LOCK_DOWN_KERNEL_FORCE_INTEGRITY") || c.has("CONFIG_LOCK_DOWN_KERNEL_FORCE_CONFIDENTIALITY"),
		known:      c != nil,
	}
	// The next kernel boots as the running one did, so its state counts for all.
	p.enforced = p.enforced || strings.HasPrefix(t.system.live("/sys/module/module/parameters/sig_enforce"), "Y")
	lockdown := t.system.live("/sys/kernel/security/lockdown")
	p.lockedDown = p.lockedDown || strings.Contains(lockdown, "[") && !strings.Contains(lockdown, "[none]")
	for _, line := range []string{c["CONFIG_CMDLINE"], t.system.live("/proc/cmdline"), t.Cmdline} {
		for word := range strings.FieldsSeq(line) {
			if word == "--" { // the rest is for init
				break
			}
			name, value, _ := strings.Cut(strings.ReplaceAll(word, `"`, ""), "=")
			switch underscored(name) {
			case "module.sig_enforce":
				p.enforced = p.enforced || value == "" || value == "on" || strings.ContainsAny(value[:1], "1yYtT")
			case "lockdown":
				p.lockedDown = p.lockedDown || (value == "integrity" || value == "confidentiality") && (c == nil || c.has("CONFIG_SECURITY_LOCKDOWN_LSM"))
			case "module_blacklist":
				p.blacklist = strings.Split(value, ",")
			}
		}
	}
	return p
}

func (t *target) readKeys() (keys keyring, complete bool) {
	keys = append(keys, t.Certificates...)
	// The keys that the machine's owner has enrolled with mokutil.
	keys = keys.withAllIn([]byte(t.system.live("/sys/firmware/efi/efivars/MokListRT-605dab50-e046-4300-abb6-3dd810dd8b23")))
	facts, err := t.facts()
	if err != nil {
		return keys, false
	}
	return keys.withAllIn(facts.Certificates), true
}

func (t *target) checkSignature(v *Verdict, c *contents) {
	if t.has(signatures) == no {
		return
	}
	body, message, err := splitSignature(c.whole)
	var data *signedData
	if err == nil {
		data, err = parseSignedData(message)
	}
	if errors.Is(err, errPostQuantum) && t.has(postQuantum) != no {
		if !data.attributes || t.has(laxAttributes) != no {
			v.skip("signature")
			return
		}
		err = errAttributes
	}
	if err == nil {
		keys, complete := t.keys()
		if err = keys.verify(body, data); errors.Is(err, errUnknownKey) && !complete {
			v.skip("signature")
			return
		}
	}
	p := Problem{Kind: "unsigned", Advice: "Sign the module with a key that the kernel trusts. If it trusts more than its built-in keys, name their certificates."}
	switch {
	case err == nil:
		return
	case errors.Is(err, errMismatch), errors.Is(err, errAttributes), errors.Is(err, errBadSignature):
		errno := EKEYREJECTED
		if errors.Is(err, errBadSignature) {
			errno = EBADMSG
		}
		v.refuse(stageSignature, errno, Problem{Kind: "bad-signature", Message: err.Error(),
			Advice: "Sign the module again with the kernel's sign-file, after the last change to it."})
		return
	case errors.Is(err, errUnknownKey):
		p.Kind, p.Message = "unknown-key", text.Printablef("it is signed with a key that the kernel does not have (%s)", &data.signers[0])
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
