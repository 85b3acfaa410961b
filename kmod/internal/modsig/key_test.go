package modsig

import (
	"crypto"
	"strings"
	"testing"

	"tenon/internal/testenv"
	"tenon/internal/testenv/must"
)

const passphrase = "pässword with spaces"

// encryptedKeys returns a key, and that key in each of the forms that openssl gives it.
func encryptedKeys(t testing.TB, kind string) (crypto.Signer, map[string][]byte) {
	testenv.Need(t, "openssl")
	plain := []byte(testenv.Run(t, "openssl", strings.Fields("genpkey -quiet "+kind)...))
	path, forms := testenv.Write(t, "key.pem", plain), map[string][]byte{}
	for _, command := range []string{
		"pkey -aes128", "pkey -aes192", "pkey -aes256", "pkey -des3", "pkey -traditional -aes256",
		"pkey -traditional -des3", "pkcs8 -topk8", "pkcs8 -topk8 -outform DER", "pkcs8 -topk8 -scrypt",
		"pkcs8 -topk8 -v2 aes128 -v2prf hmacWithSHA1", "pkcs8 -topk8 -v2 aes256 -v2prf hmacWithSHA512",
	} {
		args := append(strings.Fields(command), "-in", path, "-passout", "pass:"+passphrase)
		forms[command] = []byte(testenv.Run(t, "openssl", args...))
	}
	return must.Get(ParseKey(plain, "not needed")), forms
}

func TestKeysWithPassphrases(t *testing.T) {
	for _, kind := range []string{"-algorithm RSA", "-algorithm EC -pkeyopt ec_paramgen_curve:secp384r1"} {
		want, forms := encryptedKeys(t, kind)
		for command, data := range forms {
			key, err := ParseKey(data, passphrase)
			if err != nil || !want.Public().(interface{ Equal(crypto.PublicKey) bool }).Equal(key.Public()) {
				t.Errorf("%s, %s: got another key, or %v", kind, command, err)
			}
			for wrong, message := range map[string]string{"": "give it in KBUILD_SIGN_PIN", "x": "does not open"} {
				if _, err := ParseKey(data, wrong); err == nil || !strings.Contains(err.Error(), message) {
					t.Errorf("%s, %s, with %q: %v", kind, command, wrong, err)
				}
			}
		}
	}
}

func TestOtherEncryptionIsNamed(t *testing.T) {
	testenv.Need(t, "openssl")
	path := testenv.Write(t, "key.pem", []byte(testenv.Run(t, "openssl", "genpkey", "-quiet", "-algorithm", "RSA")))
	commands := []string{"pkcs8 -topk8 -v1 PBE-SHA1-3DES", "pkey -camellia128", "pkey -traditional -aria128"}
	for _, command := range commands {
		data := testenv.Run(t, "openssl", append(strings.Fields(command), "-in", path, "-passout", "pass:abcd")...)
		if _, err := ParseKey([]byte(data), "abcd"); err == nil || !strings.Contains(err.Error(), "encrypt it anew") {
			t.Errorf("%s: %v", command, err)
		}
	}
}

func FuzzKey(f *testing.F) {
	_, forms := encryptedKeys(f, "-algorithm EC -pkeyopt ec_paramgen_curve:prime256v1")
	for _, data := range forms {
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if key, err := ParseKey(data, passphrase); (key == nil) == (err == nil) {
			t.Errorf("got %v and %v", key, err)
		}
	})
}
