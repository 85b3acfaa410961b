package relink

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"strings"

	"tenon/internal/text"
	"tenon/kmod"
)

// Key is an RSA or ECDSA key that signs modules, with its certificate.
type Key struct {
	Signer      crypto.Signer
	Certificate *x509.Certificate
}

// ReadKey reads a private key and its certificate, each in PEM or DER. Both may be in
// one file, as in the kernel's signing_key.pem.
func ReadKey(keyPath, certificatePath string) (*Key, error) {
	data, err := os.ReadFile(keyPath)
	if err != nil {
		return nil, err
	}
	signer, err := parseKey(data)
	if err != nil {
		return nil, text.ErrorIn(keyPath, "%w", err)
	}
	certificates, err := kmod.ReadCertificates(certificatePath)
	if err != nil {
		return nil, err
	}
	for _, c := range certificates {
		if public, ok := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool }); ok && public.Equal(signer.Public()) {
			return &Key{signer, c}, nil
		}
	}
	return nil, fmt.Errorf("%s is not the certificate of the key in %s", text.Printable(certificatePath), text.Printable(keyPath))
}

func parseKey(data []byte) (crypto.Signer, error) {
	withoutBOM := []byte(strings.TrimPrefix(string(data), "\ufeff"))
	for block, rest := pem.Decode(withoutBOM); block != nil; block, rest = pem.Decode(rest) {
		if strings.Contains(block.Type+block.Headers["Proc-Type"], "ENCRYPTED") {
			return nil, errors.New("the key has a passphrase; take it off with openssl pkey")
		}
		if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			data = block.Bytes
			break
		}
	}
	if key, err := x509.ParsePKCS1PrivateKey(data); err == nil {
		return key, nil
	}
	if key, err := x509.ParseECPrivateKey(data); err == nil {
		return key, nil
	}
	key, _ := x509.ParsePKCS8PrivateKey(data)
	if signer, ok := key.(crypto.Signer); ok {
		return signer, nil
	}
	return nil, errors.New("expected an RSA or ECDSA private key, in PEM or DER")
}
