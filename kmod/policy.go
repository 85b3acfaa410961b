package kmod

import (
	"crypto"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"

	"tenon/internal/text"
	"tenon/kmod/internal/kernel"
	"tenon/kmod/internal/ko"
	"tenon/kmod/internal/modsig"
	"tenon/kmod/internal/verity"
	"tenon/kmod/internal/vmlinux"
)

// ReadCertificates reads a file of X.509 certificates, in PEM or DER.
func ReadCertificates(path string) ([]*x509.Certificate, error) { return modsig.ReadCertificates(path) }

// policy is what a kernel's config, its parameters and the running system demand.
type policy struct {
	enforced, lockedDown bool
	known                bool // false if the config may demand more
	disabled             bool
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
	lockedByFirmware := c.Has("CONFIG_LOCK_DOWN_IN_EFI_SECURE_BOOT") || c.Has("CONFIG_LOCK_DOWN_IN_SECURE_BOOT")
	p.lockedDown = p.lockedDown || lockedByFirmware && t.bootsSecurely()
	carried := ""
	if !t.Quick {
		if facts, err := t.Facts(); err == nil {
			carried = facts.Cmdline
		}
	}
	for _, line := range []string{c["CONFIG_CMDLINE"], carried, t.runningCmdline(), t.Cmdline} {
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
			case "nomodule":
				p.disabled = value == "" || strings.ContainsAny(value[:1], "1yY")
			case "module_blacklist":
				p.blacklist = strings.Split(value, ",")
			}
		}
	}
	return p
}

// runningCmdline is empty in a container or a chroot, where the running kernel is the host's.
func (t *target) runningCmdline() string {
	running := t.System.Running()
	if running != "" && !t.System.Has(t.System.ModulesDir(running)) {
		return ""
	}
	return t.System.Read("/proc/cmdline")
}

// firmwareVariable returns the value of one of UEFI's, without its attributes.
func (t *target) firmwareVariable(name string) []byte {
	content := t.System.Read("/sys/firmware/efi/efivars/" + name)
	return []byte(content[min(4, len(content)):])
}

func (t *target) bootsSecurely() bool {
	return string(t.firmwareVariable("SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c")) == "\x01"
}

// keyrings are the keys that a kernel trusts for modules.
type keyrings struct {
	sure, maybe modsig.Keyring
	complete    bool // false without the keys in the image
}

func (t *target) readKeys() (k keyrings) {
	add := func(trusted verity.Verity, keys modsig.Keyring) {
		if c, _ := t.Config(); c != nil && c["CONFIG_CRYPTO_ECDSA"] != "y" { // such a key is dropped at boot
			keys = slices.DeleteFunc(keys, func(c *x509.Certificate) bool { return c.PublicKeyAlgorithm == x509.ECDSA })
		}
		switch trusted {
		case yes:
			k.sure = append(k.sure, keys...)
		case unknown:
			k.maybe = append(k.maybe, keys...)
		}
	}
	add(yes, slices.Clone(t.Certificates))
	if facts, err := t.Facts(); err == nil {
		k.complete = true
		add(yes, modsig.Keyring{}.WithAllIn(facts.Certificates))
	}
	const (
		firmwareKeys = "db-d719b2cb-3d3a-4596-a3bc-dad00e67656f"
		ownerKeys    = "MokListRT-605dab50-e046-4300-abb6-3dd810dd8b23"
	)
	// Mainline trusts the firmware's keys for no module, and the owner's only as shim says. Vendors patch that.
	patched := unknown
	if slices.Contains([]kernel.Lineage{kernel.Debian, kernel.RedHat}, t.Lineage()) {
		patched = yes
	}
	loaded := t.Option("CONFIG_LOAD_UEFI_KEYS")
	add(loaded.And(patched), modsig.Keyring{}.WithAllIn(t.firmwareVariable(firmwareKeys)))
	if t.Lineage() == kernel.Ubuntu || t.Lineage() == kernel.SUSE {
		patched = yes
	}
	add(loaded.And(patched).And(verity.Of(t.bootsSecurely())),
		modsig.Keyring{}.WithAllIn(t.firmwareVariable(ownerKeys)))
	return k
}

// verify returns why the kernel would not trust a module. Undecided is set if it may after all.
func (t *target) verify(file []byte) (undecided bool, err error) {
	body, data, err := modsig.Parse(file)
	if errors.Is(err, modsig.ErrPostQuantum) && t.Has(vmlinux.PostQuantum) != no {
		if !data.Attributes || t.Has(vmlinux.LaxAttributes) != no {
			return true, errors.New("its signature is ML-DSA, which tenon cannot verify")
		}
		return false, modsig.ErrAttributes
	}
	if err != nil {
		return false, err
	}
	if option := hashOptions[data.Hash()]; t.Option("CONFIG_CRYPTO") == yes && t.Option(option) == no {
		return false, fmt.Errorf("it is signed with %v, which the kernel lacks", data.Hash())
	}
	keys := t.keys()
	err = keys.sure.Verify(body, data)
	if !errors.Is(err, modsig.ErrUnknownKey) {
		return false, err
	}
	undecided = !keys.complete || !errors.Is(keys.maybe.Verify(body, data), modsig.ErrUnknownKey)
	return undecided, fmt.Errorf("it is signed with %w (%s)", modsig.ErrUnknownKey, text.Printable(data.Signer()))
}

var hashOptions = map[crypto.Hash]string{
	crypto.SHA1: "CONFIG_CRYPTO_SHA1", crypto.SHA224: "CONFIG_CRYPTO_SHA256", crypto.SHA256: "CONFIG_CRYPTO_SHA256",
	crypto.SHA384: "CONFIG_CRYPTO_SHA512", crypto.SHA512: "CONFIG_CRYPTO_SHA512",
	crypto.SHA3_256: "CONFIG_CRYPTO_SHA3", crypto.SHA3_384: "CONFIG_CRYPTO_SHA3", crypto.SHA3_512: "CONFIG_CRYPTO_SHA3",
}

func (t *target) checkSignature(v *Verdict, c *ko.Contents) {
	v.trusted = no
	if t.Has(vmlinux.Signatures) == no {
		return
	}
	undecided, err := t.verify(c.Whole)
	if err == nil {
		v.trusted = yes
		return
	}
	p := Problem{Kind: KindBadSignature, Message: err.Error(),
		Advice: "Sign the module again with the kernel's sign-file, after the last change to it."}
	switch {
	case errors.Is(err, modsig.ErrBadSignature):
		v.refuse(stageSignature, EBADMSG, p)
		return
	case errors.Is(err, modsig.ErrMismatch), errors.Is(err, modsig.ErrAttributes):
		v.refuse(stageSignature, EKEYREJECTED, p)
		return
	case errors.Is(err, modsig.ErrUnknownKey):
		p.Kind = KindUnknownKey
	default:
		p.Kind = KindUnsigned
	}
	p.Advice = "Sign the module with a key that the kernel trusts. " +
		"If it trusts more than its built-in keys, name their certificates."
	if undecided {
		v.trusted = unknown
	}
	t.judgeUntrusted(v, p)
}

func (t *target) judgeUntrusted(v *Verdict, p Problem) {
	switch policy := t.policy(); {
	case t.protection() != nil: // it limits the module's symbols instead
	case v.trusted == unknown && (policy.enforced || policy.lockedDown):
		p.Message = "signatures are enforced, and this one cannot be verified"
		p.Advice = "Name the kernel's image or its package, or the certificate of a key that it trusts."
		v.doubt(stageSignature, p)
	case policy.enforced:
		p.Message += ", and signatures are enforced"
		v.refuse(stageSignature, EKEYREJECTED, p)
	case policy.lockedDown:
		p.Message += ", and the kernel is locked down"
		v.refuse(stageSignature, EPERM, p)
	case v.trusted == unknown || !policy.known:
		v.skip("signature")
	default:
		v.warn(Problem{Kind: p.Kind, Message: "taints the kernel (E): " + p.Message})
	}
}
