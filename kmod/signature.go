package kmod

import (
	"bytes"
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

	"golang.org/x/crypto/cryptobyte"
	tags "golang.org/x/crypto/cryptobyte/asn1"
)

// A signed module is its ELF file, a PKCS#7 message, a trailer of 12 bytes that
// ends in the message's length, and this marker.
const signatureMarker = "~Module signature appended~\n"

var (
	errUnsigned      = errors.New("it is not signed")
	errBadSignature  = errors.New("its signature is damaged")
	errUnknownCrypto = errors.New("its signature is of a kind that the kernel does not know")
	errAttributes    = errors.New("its signature has signed attributes, which the kernel forbids")
	errMismatch      = errors.New("its signature does not match its content")
	errUnknownKey    = errors.New("the kernel does not have the key")
)

// splitSignature returns the whole file as the body if it has no signature.
func splitSignature(file []byte) (body, message []byte, err error) {
	rest, ok := bytes.CutSuffix(file, []byte(signatureMarker))
	if !ok {
		return file, nil, errUnsigned
	}
	if len(rest) <= 12 {
		return file, nil, errBadSignature
	}
	rest, trailer := rest[:len(rest)-12], rest[len(rest)-12:]
	length := binary.BigEndian.Uint32(trailer[8:])
	if int64(length) >= int64(len(rest)) {
		return file, nil, errBadSignature
	}
	const pkcs7 = 2
	if trailer[2] != pkcs7 {
		err = errUnknownCrypto
	} else if binary.BigEndian.Uint64(trailer) != pkcs7<<40 {
		err = errBadSignature
	}
	return rest[:len(rest)-int(length)], rest[len(rest)-int(length):], err
}

// signedData is what the kernel takes from a PKCS#7 message.
type signedData struct {
	certificates []byte
	signers      []signer
}

// A signer names its key by issuer and serial number, or else by a key identifier.
type signer struct {
	issuer, keyID []byte
	serial        big.Int
	hash          crypto.Hash // 0 if unknown
	hashOID       []byte
	signature     []byte
}

func parseSignedData(message cryptobyte.String) (*signedData, error) {
	const (
		oidSignedData = "\x2a\x86\x48\x86\xf7\x0d\x01\x07\x02"
		sequence      = tags.SEQUENCE
		maxSigners    = 16
	)
	first, second := tags.Tag(0).ContextSpecific().Constructed(), tags.Tag(1).ContextSpecific().Constructed()
	var oid, certificates, signers cryptobyte.String
	ok := message.ReadASN1(&message, sequence) && message.ReadASN1(&oid, tags.OBJECT_IDENTIFIER) && string(oid) == oidSignedData &&
		message.ReadASN1(&message, first) && message.ReadASN1(&message, sequence) &&
		message.SkipASN1(tags.INTEGER) && message.SkipASN1(tags.SET) && message.SkipASN1(sequence) &&
		message.ReadOptionalASN1(&certificates, nil, first) && message.SkipOptionalASN1(second) &&
		message.ReadASN1(&signers, tags.SET)
	data := &signedData{certificates: certificates}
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
		if ok && info.PeekASN1Tag(first) {
			return nil, errAttributes
		}
		ok = ok && info.SkipASN1(sequence) && info.ReadASN1Bytes(&s.signature, tags.OCTET_STRING)
		s.hash, s.hashOID = hashOfOID(string(oid)), oid
		data.signers = append(data.signers, s)
	}
	if !ok || len(data.signers) == 0 {
		return nil, errBadSignature
	}
	return data, nil
}

func hashOfOID(oid string) crypto.Hash {
	const nist = "\x60\x86\x48\x01\x65\x03\x04\x02"
	switch oid {
	case "\x2b\x0e\x03\x02\x1a":
		return crypto.SHA1
	case nist + "\x01":
		return crypto.SHA256
	case nist + "\x02":
		return crypto.SHA384
	case nist + "\x03":
		return crypto.SHA512
	case nist + "\x04":
		return crypto.SHA224
	case nist + "\x08":
		return crypto.SHA3_256
	case nist + "\x09":
		return crypto.SHA3_384
	case nist + "\x0a":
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

// Signer names the key that the module claims to be signed with, or returns "".
func (m *Module) Signer() string {
	_, message, _ := splitSignature(m.Bytes())
	data, err := parseSignedData(message)
	if err != nil {
		return ""
	}
	return data.signers[0].String()
}
