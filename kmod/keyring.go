package kmod

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/rsa"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"iter"
	"math/big"
	"slices"

	"tenon/internal/text"
)

// ReadCertificates reads a file of X.509 certificates, in PEM or DER.
func ReadCertificates(path string) ([]*x509.Certificate, error) {
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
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

// certificateRuns yields the start and end of each run of certificates in data.
func certificateRuns(data []byte) iter.Seq2[int, int] {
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

// A keyring holds the keys of some certificates.
type keyring []*x509.Certificate

// withAllIn adds the certificates that lie anywhere in data.
func (r keyring) withAllIn(data []byte) keyring {
	for start, end := range certificateRuns(data) {
		for ; start < end; start += certificateSize(data[start:]) {
			if c, err := x509.ParseCertificate(data[start:][:certificateSize(data[start:])]); err == nil {
				r = append(r, c)
			}
		}
	}
	return r
}

func (r keyring) keyOf(s *signer) *x509.Certificate {
	for _, k := range r {
		if s.keyID != nil && bytes.Equal(k.SubjectKeyId, s.keyID) || bytes.Equal(k.RawIssuer, s.issuer) && k.SerialNumber.Cmp(&s.serial) == 0 {
			return k
		}
	}
	return nil
}

// vouchesFor reports whether a certificate that came with a message leads to one
// of the keyring, maybe through others that came with it.
func (r keyring) vouchesFor(c *x509.Certificate, enclosed keyring) bool {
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

// verify checks the body of a signed module.
func (r keyring) verify(body []byte, data *signedData) error {
	enclosed := keyring(nil).withAllIn(data.certificates)
	outcome := errUnknownKey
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
		valid = verifyRSA(public, s, digest)
	case *ecdsa.PublicKey:
		valid = ecdsa.VerifyASN1(public, digest, s.signature)
	default:
		return errUnknownCrypto
	}
	if !valid {
		return errMismatch
	}
	return nil
}

// verifyRSA is RFC 8017's RSASSA-PKCS1-V1_5-VERIFY: it builds the block that the
// signature must open to, and compares the whole. crypto/rsa takes twice as long,
// to keep a constant time that public data has no need of.
func verifyRSA(public *rsa.PublicKey, s *signer, digest []byte) bool {
	const maxKeyBytes, leastPadding = 2048, 11
	oid, size := byte(len(s.hashOID)), byte(len(digest))
	info := slices.Concat([]byte{0x30, oid + size + 8, 0x30, oid + 4, 6, oid}, s.hashOID, []byte{5, 0, 4, size}, digest)
	opened := new(big.Int).SetBytes(s.signature)
	if len(s.signature) != public.Size() || public.Size() > maxKeyBytes || public.Size() < len(info)+leastPadding || opened.Cmp(public.N) >= 0 {
		return false
	}
	block := slices.Concat([]byte{1}, bytes.Repeat([]byte{0xff}, public.Size()-len(info)-3), []byte{0}, info)
	return bytes.Equal(opened.Exp(opened, big.NewInt(int64(public.E)), public.N).Bytes(), block)
}

// SignedWith reports whether the module has a valid signature that a certificate vouches for.
func (m *Module) SignedWith(c *x509.Certificate) bool {
	body, message, err := splitSignature(m.Bytes())
	if err != nil {
		return false
	}
	data, err := parseSignedData(message)
	return err == nil && keyring{c}.verify(body, data) == nil
}
