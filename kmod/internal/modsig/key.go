package modsig

import (
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/des"
	"crypto/pbkdf2"
	_ "crypto/sha1" // the default of PBKDF2
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"

	"tenon/internal/text"

	"golang.org/x/crypto/scrypt"
)

// PassphraseVariable is where the kernel's sign-file takes a key's passphrase from.
const PassphraseVariable = "KBUILD_SIGN_PIN"

var (
	errNoKey      = errors.New("expected an RSA or ECDSA private key, in PEM or DER")
	errPassphrase = errors.New("the passphrase in " + PassphraseVariable + " does not open the key")
)

// ParseKey reads the first private key in PEM, or one in DER. It may be encrypted in either of
// openssl's ways: as PKCS #8, or under the headers of a PEM block.
func ParseKey(data []byte, passphrase string) (crypto.Signer, error) {
	block := &pem.Block{Bytes: data}
	for next, rest := pem.Decode([]byte(text.Decode(data))); next != nil; next, rest = pem.Decode(rest) {
		if strings.HasSuffix(next.Type, "PRIVATE KEY") {
			block = next
			break
		}
	}
	var sealed struct {
		Scheme pkix.AlgorithmIdentifier
		Data   []byte
	}
	var der []byte
	var err error
	switch {
	case block.Headers["DEK-Info"] != "":
		der, err = x509.DecryptPEMBlock(block, []byte(passphrase)) //nolint:staticcheck // openssl still writes it
	case decodes(block.Bytes, &sealed):
		der, err = decryptPKCS8(sealed.Scheme, sealed.Data, passphrase)
	default:
		return parsePlainKey(block.Bytes)
	}
	if err != nil && !errors.Is(err, x509.IncorrectPasswordError) {
		return nil, fmt.Errorf("%w; encrypt it anew with openssl pkcs8 -topk8 -v2 aes256", err)
	}
	// Neither way is authenticated, so a wrong passphrase shows only by what comes out.
	key, err := parsePlainKey(der)
	switch {
	case err == nil:
		return key, nil
	case passphrase == "":
		return nil, errors.New("the key has a passphrase; give it in " + PassphraseVariable)
	}
	return nil, errPassphrase
}

func parsePlainKey(der []byte) (crypto.Signer, error) {
	if key, err := x509.ParsePKCS1PrivateKey(der); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(der); err == nil {
		return key, nil
	}
	key, _ := x509.ParsePKCS8PrivateKey(der)
	if signer, ok := key.(crypto.Signer); ok {
		return signer, nil
	}
	return nil, errNoKey
}

func decodes(der []byte, into any) bool {
	_, err := asn1.Unmarshal(der, into)
	return err == nil
}

func unsupported(a pkix.AlgorithmIdentifier) error {
	return fmt.Errorf("the key is encrypted with algorithm %s, which tenon lacks or finds damaged", a.Algorithm)
}

// decryptPKCS8 follows PBES2 of RFC 8018. It leaves the padding on, which follows the key's own end.
func decryptPKCS8(scheme pkix.AlgorithmIdentifier, data []byte, passphrase string) ([]byte, error) {
	var parts struct{ Derivation, Cipher pkix.AlgorithmIdentifier }
	if scheme.Algorithm.String() != "1.2.840.113549.1.5.13" || !decodes(scheme.Parameters.FullBytes, &parts) {
		return nil, unsupported(scheme)
	}
	mode, known := map[string]struct {
		keySize int
		create  func([]byte) (cipher.Block, error)
	}{
		"2.16.840.1.101.3.4.1.2":  {16, aes.NewCipher},
		"2.16.840.1.101.3.4.1.22": {24, aes.NewCipher},
		"2.16.840.1.101.3.4.1.42": {32, aes.NewCipher},
		"1.2.840.113549.3.7":      {24, des.NewTripleDESCipher},
	}[parts.Cipher.Algorithm.String()]
	if !known {
		return nil, unsupported(parts.Cipher)
	}
	key, err := deriveKey(parts.Derivation, passphrase, mode.keySize)
	if err != nil {
		return nil, err
	}
	block, err := mode.create(key)
	iv := parts.Cipher.Parameters.Bytes
	if err != nil || len(iv) != block.BlockSize() || len(data)%len(iv) != 0 {
		return nil, unsupported(parts.Cipher)
	}
	plain := make([]byte, len(data))
	cipher.NewCBCDecrypter(block, iv).CryptBlocks(plain, data)
	return plain, nil
}

func deriveKey(how pkix.AlgorithmIdentifier, passphrase string, size int) ([]byte, error) {
	const mostRounds, mostBlocks = 10_000_000, 1 << 21 // each some seconds' work
	errCost := errors.New("the key's encryption asks for more work than tenon allows")
	var rounds struct {
		Salt      []byte
		Count     int
		KeyLength int                      `asn1:"optional"`
		Function  pkix.AlgorithmIdentifier `asn1:"optional"`
	}
	var costs struct {
		Salt    []byte
		N, R, P int
	}
	switch name := how.Algorithm.String(); {
	case name == "1.2.840.113549.1.5.12" && decodes(how.Parameters.FullBytes, &rounds):
		const hmac = "1.2.840.113549.2."
		hash, known := map[string]crypto.Hash{"": crypto.SHA1, hmac + "7": crypto.SHA1, hmac + "8": crypto.SHA224,
			hmac + "9": crypto.SHA256, hmac + "10": crypto.SHA384, hmac + "11": crypto.SHA512,
		}[rounds.Function.Algorithm.String()]
		if !known {
			return nil, unsupported(rounds.Function)
		}
		if rounds.Count > mostRounds {
			return nil, errCost
		}
		return pbkdf2.Key(hash.New, passphrase, rounds.Salt, rounds.Count, size)
	case name == "1.3.6.1.4.1.11591.4.11" && decodes(how.Parameters.FullBytes, &costs) && min(costs.R, costs.P) > 0:
		if costs.N > mostBlocks/costs.R/costs.P {
			return nil, errCost
		}
		return scrypt.Key([]byte(passphrase), costs.Salt, costs.N, costs.R, costs.P, size)
	}
	return nil, unsupported(how)
}
