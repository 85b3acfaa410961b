package modsig

import (
	"crypto"
	"crypto/rand"
	"crypto/x509"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"slices"

	"golang.org/x/crypto/cryptobyte"
	tags "golang.org/x/crypto/cryptobyte/asn1"
)

// Sign returns a module's ELF file with a signature appended, in the form of the
// kernel's sign-file: detached, without certificates and without attributes. The hash
// is named as in CONFIG_MODULE_SIG_HASH; any but sha384 and sha512 means sha256.
func Sign(elf []byte, hashName string, key crypto.Signer, certificate *x509.Certificate) ([]byte, error) {
	hash, number := crypto.SHA256, 1 // NIST's number for it
	switch hashName {
	case "sha384":
		hash, number = crypto.SHA384, 2
	case "sha512":
		hash, number = crypto.SHA512, 3
	}
	scheme := asn1.ObjectIdentifier{1, 2, 840, 113549, 1, 1, 1}
	if certificate.PublicKeyAlgorithm == x509.ECDSA {
		scheme = asn1.ObjectIdentifier{1, 2, 840, 10045, 4, 3, 1 + number}
	} else if certificate.PublicKeyAlgorithm != x509.RSA {
		return nil, errors.New("the kernel verifies only RSA and ECDSA signatures, and the key is " + certificate.PublicKeyAlgorithm.String())
	}
	h := hash.New()
	h.Write(elf)
	signature, err := key.Sign(rand.Reader, h.Sum(nil), hash)
	if err != nil {
		return nil, err
	}

	type part = cryptobyte.BuilderContinuation
	group := func(tag tags.Tag, parts ...part) part {
		return func(b *cryptobyte.Builder) {
			b.AddASN1(tag, func(b *cryptobyte.Builder) {
				for _, p := range parts {
					p(b)
				}
			})
		}
	}
	sequence := func(parts ...part) part { return group(tags.SEQUENCE, parts...) }
	oid := func(id ...int) part { return func(b *cryptobyte.Builder) { b.AddASN1ObjectIdentifier(id) } }
	version := func(b *cryptobyte.Builder) { b.AddASN1Int64(1) }
	digest := sequence(oid(2, 16, 840, 1, 101, 3, 4, 2, number))
	signer := sequence(version,
		sequence(func(b *cryptobyte.Builder) {
			b.AddBytes(certificate.RawIssuer)
			b.AddASN1BigInt(certificate.SerialNumber)
		}),
		digest,
		sequence(oid(scheme...), func(b *cryptobyte.Builder) {
			if certificate.PublicKeyAlgorithm == x509.RSA {
				b.AddASN1NULL()
			}
		}),
		func(b *cryptobyte.Builder) { b.AddASN1OctetString(signature) })
	signedData := sequence(version, group(tags.SET, digest), sequence(oid(1, 2, 840, 113549, 1, 7, 1)), group(tags.SET, signer))
	var b cryptobyte.Builder
	sequence(oid(1, 2, 840, 113549, 1, 7, 2), group(tags.Tag(0).ContextSpecific().Constructed(), signedData))(&b)
	message, err := b.Bytes()
	if err != nil {
		return nil, err
	}
	const pkcs7 = 2
	trailer := binary.BigEndian.AppendUint32([]byte{2: pkcs7, 7: 0}, uint32(len(message)))
	return slices.Concat(elf, message, trailer, []byte(Marker)), nil
}
