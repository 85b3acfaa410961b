// Package modsig reads, verifies and makes the signatures of kernel modules.
package modsig

import (
	"bytes"
	"cmp"
	"crypto"
	_ "crypto/sha1" // the hashes that modules are signed with
	_ "crypto/sha3"
	_ "crypto/sha512"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"strings"

	"golang.org/x/crypto/cryptobyte"
	tags "golang.org/x/crypto/cryptobyte/asn1"
)

// Marker ends a signed module, which is its ELF file, a PKCS#7 message, a trailer of 12 bytes that
// ends in the message's length, and this.
const Marker = "~Module signature appended~\n"

// The ways in which a signature fails.
var (
	errUnsigned      = errors.New("it is not signed")
	ErrBadSignature  = errors.New("its signature is damaged")
	errUnknownCrypto = errors.New("its signature is of a kind that the kernel does not know")
	ErrAttributes    = errors.New("its signature has signed attributes, which the kernel forbids")
	ErrPostQuantum   = errors.New("its signature is ML-DSA, which the kernel does not know")
	ErrMismatch      = errors.New("its signature does not match its content")
	ErrUnknownKey    = errors.New("a key that the kernel does not have")
)

// Split returns the whole file as the body if it has no signature.
func Split(file []byte) (body, message []byte, err error) {
	rest, ok := bytes.CutSuffix(file, []byte(Marker))
	if !ok {
		return file, nil, errUnsigned
	}
	if len(rest) <= 12 {
		return file, nil, ErrBadSignature
	}
	rest, trailer := rest[:len(rest)-12], rest[len(rest)-12:]
	length := binary.BigEndian.Uint32(trailer[8:])
	if int64(length) >= int64(len(rest)) {
		return file, nil, ErrBadSignature
	}
	const pkcs7 = 2
	if trailer[2] != pkcs7 {
		err = errUnknownCrypto
	} else if binary.BigEndian.Uint64(trailer) != pkcs7<<40 {
		err = ErrBadSignature
	}
	return rest[:len(rest)-int(length)], rest[len(rest)-int(length):], err
}

// SignedData is what the kernel takes from a PKCS#7 message.
type SignedData struct {
	Attributes   bool
	certificates []byte
	signers      []signer
}

// A signer names its key by issuer and serial number, or else by a key identifier.
type signer struct {
	issuer, keyID []byte
	serial        big.Int
	hash          crypto.Hash
	signature     []byte
}

// parseSignedData returns what it has read beside an error, unless the message is damaged.
func parseSignedData(message cryptobyte.String) (*SignedData, error) {
	const (
		oidSignedData = "\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02"
		sequence      = tags.SEQUENCE
		maxSigners    = 16
	)
	first := tags.Tag(0).ContextSpecific().Constructed()
	second := tags.Tag(1).ContextSpecific().Constructed()
	var oid, certificates, signers cryptobyte.String
	ok := message.ReadASN1(&message, sequence) && message.ReadASN1(&oid, tags.OBJECT_IDENTIFIER) && string(oid) == oidSignedData &&
		message.ReadASN1(&message, first) && message.ReadASN1(&message, sequence) &&
		message.SkipASN1(tags.INTEGER) && message.SkipASN1(tags.SET) && message.SkipASN1(sequence) &&
		message.ReadOptionalASN1(&certificates, nil, first) && message.SkipOptionalASN1(second) &&
		message.ReadASN1(&signers, tags.SET)
	data := &SignedData{certificates: certificates}
	var unusable error
	for ok && !signers.Empty() && len(data.signers) < maxSigners {
		var s signer
		var info, id, algorithm cryptobyte.String
		ok = signers.ReadASN1(&info, sequence) && info.SkipASN1(tags.INTEGER)
		if info.PeekASN1Tag(sequence) {
			ok = ok && info.ReadASN1(&id, sequence) && id.ReadASN1Element((*cryptobyte.String)(&s.issuer), sequence) && id.ReadASN1Integer(&s.serial)
		} else {
			ok = ok && info.ReadASN1Bytes(&s.keyID, tags.Tag(0).ContextSpecific())
		}
		ok = ok && info.ReadASN1(&algorithm, sequence) && algorithm.ReadASN1(&oid, tags.OBJECT_IDENTIFIER)
		s.hash = hashOfOID(string(oid))
		data.Attributes = data.Attributes || info.PeekASN1Tag(first)
		ok = ok && info.SkipOptionalASN1(first) && info.ReadASN1(&algorithm, sequence) && algorithm.ReadASN1(&oid, tags.OBJECT_IDENTIFIER) &&
			info.ReadASN1Bytes(&s.signature, tags.OCTET_STRING)
		unusable = cmp.Or(unusable, checkScheme(string(oid)))
		if s.hash == 0 {
			unusable = cmp.Or(unusable, errUnknownCrypto)
		}
		data.signers = append(data.signers, s)
	}
	if !ok || len(data.signers) == 0 {
		return nil, ErrBadSignature
	}
	if unusable == nil && data.Attributes { // the kernel gets to these only if it can parse all the rest
		unusable = ErrAttributes
	}
	return data, unusable
}

// nist starts the identifiers of hashes, followed by 2, and of signatures, by 3.
const nist = "\x60\x86\x48\x01\x65\x03\x04"

// checkScheme accepts plain RSA and ECDSA, by the identifiers that the kernel knows.
func checkScheme(oid string) error {
	const rsa, ecdsa = "\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01", "\x2a\x86\x48\xce\x3d\x04"
	switch number, isNIST := strings.CutPrefix(oid, nist+"\x03"); {
	case oid == rsa, strings.HasPrefix(oid, ecdsa), isNIST && number >= "\x0a" && number <= "\x10": // the last with SHA-3
		return nil
	case isNIST && number >= "\x11" && number <= "\x13":
		return ErrPostQuantum
	}
	return errUnknownCrypto
}

func hashOfOID(oid string) crypto.Hash {
	switch oid {
	case "\x2b\x0e\x03\x02\x1a":
		return crypto.SHA1
	case nist + "\x02\x01":
		return crypto.SHA256
	case nist + "\x02\x02":
		return crypto.SHA384
	case nist + "\x02\x03":
		return crypto.SHA512
	case nist + "\x02\x04":
		return crypto.SHA224
	case nist + "\x02\x08":
		return crypto.SHA3_256
	case nist + "\x02\x09":
		return crypto.SHA3_384
	case nist + "\x02\x0a":
		return crypto.SHA3_512
	}
	return 0
}

func (s *signer) String() string {
	var sequence pkix.RDNSequence
	if _, err := asn1.Unmarshal(s.issuer, &sequence); err != nil {
		return fmt.Sprintf("key %x", s.keyID)
	}
	return fmt.Sprintf("%s, serial %x", sequence, &s.serial)
}

// Parse returns the signed part of a module's file, and its signature if that can be read.
func Parse(file []byte) (body []byte, data *SignedData, err error) {
	body, message, err := Split(file)
	if err == nil {
		data, err = parseSignedData(message)
	}
	return body, data, err
}

// Hash returns the hash of the first signer.
func (d *SignedData) Hash() crypto.Hash { return d.signers[0].hash }

// Signer names the key that the signature claims to be made with.
func (d *SignedData) Signer() string { return d.signers[0].String() }
