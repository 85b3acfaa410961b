package modsig

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"iter"
	"slices"

	"tenon/internal/object"
	"tenon/internal/text"
)

// ReadCertificates reads a file of X.509 certificates, in PEM or DER.
func ReadCertificates(path string) ([]*x509.Certificate, error) {
	data, err := object.ReadFile(path)
	if err != nil {
		return nil, err
	}
	data = []byte(text.Decode(data))
	der := data
	if start := bytes.Index(data, []byte("-----BEGIN")); start >= 0 {
		der = nil
		for block, rest := pem.Decode(data[start:]); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "CERTIFICATE" {
				der = append(der, block.Bytes...)
			}
		}
	}
	certificates, err := x509.ParseCertificates(der)
	if err != nil {
		return nil, text.ErrorIn(path, "expected a certificate in PEM or DER: %w", err)
	}
	if len(certificates) == 0 {
		return nil, text.ErrorIn(path, "holds no certificate")
	}
	return certificates, nil
}

// certificateSize returns the size of the version 3 certificate that data starts
// with, or 0.
func certificateSize(data []byte) int {
	if len(data) < 16 || data[0] != 0x30 || data[1] != 0x82 || data[4] != 0x30 || !bytes.Contains(data[6:13], []byte("\xa0\x03\x02\x01\x02")) {
		return 0
	}
	if size := 4 + int(binary.BigEndian.Uint16(data[2:])); size <= len(data) {
		return size
	}
	return 0
}

// CertificateRuns yields the start and end of each run of certificates in data.
func CertificateRuns(data []byte) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for start := 0; start < len(data); start++ {
			end := start
			for size := certificateSize(data[end:]); size > 0; size = certificateSize(data[end:]) {
				end += size
			}
			if end > start {
				if !yield(start, end) {
					return
				}
				start = end - 1
			}
		}
	}
}

// A Keyring holds the keys of some certificates.
type Keyring []*x509.Certificate

// WithAllIn adds the certificates that lie anywhere in data.
func (r Keyring) WithAllIn(data []byte) Keyring {
	for start, end := range CertificateRuns(data) {
		for ; start < end; start += certificateSize(data[start:]) {
			if c, err := x509.ParseCertificate(data[start:][:certificateSize(data[start:])]); err == nil {
				r = append(r, c)
			}
		}
	}
	return r
}

func (r Keyring) keyOf(s *signer) *x509.Certificate {
	for _, k := range r {
		if s.keyID != nil && bytes.Equal(k.SubjectKeyId, s.keyID) || bytes.Equal(k.RawIssuer, s.issuer) && k.SerialNumber.Cmp(&s.serial) == 0 {
			return k
		}
	}
	return nil
}

// vouchesFor reports whether a certificate that came with a message leads to one
// of the keyring, maybe through others that came with it.
func (r Keyring) vouchesFor(c *x509.Certificate, enclosed Keyring) bool {
	const longestChain = 8
	signed := func(by *x509.Certificate) bool {
		return bytes.Equal(by.RawSubject, c.RawIssuer) && by.CheckSignature(c.SignatureAlgorithm, c.RawTBSCertificate, c.Signature) == nil
	}
	for range longestChain {
		if slices.ContainsFunc(r, signed) {
			return true
		}
		next := slices.IndexFunc(enclosed, signed)
		if next < 0 {
			break
		}
		c = enclosed[next]
	}
	return false
}

// Verify checks the body of a signed module.
func (r Keyring) Verify(body []byte, data *SignedData) error {
	enclosed := Keyring(nil).WithAllIn(data.certificates)
	outcome := ErrUnknownKey
	for i := range data.signers {
		s := &data.signers[i]
		k := r.keyOf(s)
		trusted := k != nil
		if !trusted {
			k = enclosed.keyOf(s)
			trusted = k != nil && r.vouchesFor(k, enclosed)
		}
		if k != nil {
			if err := s.verify(body, k); err != nil {
				return err
			}
		}
		if trusted {
			outcome = nil
		}
	}
	return outcome
}

func (s *signer) verify(body []byte, k *x509.Certificate) error {
	h := s.hash.New()
	h.Write(body)
	digest := h.Sum(nil)
	var valid bool
	switch public := k.PublicKey.(type) {
	case *rsa.PublicKey:
		valid = rsa.VerifyPKCS1v15(public, s.hash, digest, s.signature) == nil
	case *ecdsa.PublicKey:
		valid = ecdsa.VerifyASN1(public, digest, s.signature)
	default:
		return errUnknownCrypto
	}
	if !valid {
		return ErrMismatch
	}
	return nil
}

// SignedWith reports whether a module's file has a valid signature that a certificate vouches for.
func SignedWith(file []byte, c *x509.Certificate) bool {
	body, data, err := Parse(file)
	return err == nil && Keyring{c}.Verify(body, data) == nil
}
