package relink

import (
	"crypto"
	"crypto/x509"
	"fmt"
	"os"

	"tenon/internal/object"
	"tenon/internal/text"
	"tenon/kmod"
	"tenon/kmod/internal/modsig"
)

// Key is an RSA or ECDSA key that signs modules, with its certificate.
type Key struct {
	Signer      crypto.Signer
	Certificate *x509.Certificate
}

// ReadKey reads a private key and its certificate, each in PEM or DER. Both may be in
// one file, as in the kernel's signing_key.pem. As for the kernel's sign-file, the
// environment variable KBUILD_SIGN_PIN holds the key's passphrase, if it has one.
func ReadKey(keyPath, certificatePath string) (*Key, error) {
	data, err := object.ReadFile(keyPath)
	if err != nil {
		return nil, err
	}
	signer, err := modsig.ParseKey(data, os.Getenv(modsig.PassphraseVariable))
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
