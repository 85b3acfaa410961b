#include <openssl/evp.h>
#include <stdio.h>

static void print_hex(const unsigned char *bytes, int size)
{
	for (int i = 0; i < size; i++)
		printf("%02x", bytes[i]);
	putchar('\n');
}

int main(void)
{
	unsigned char key[32], out[64];
	unsigned size;
	int length;
	EVP_Digest("tenon", 5, key, &size, EVP_sha256(), NULL);
	print_hex(key, size);

	EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
	EVP_EncryptInit(cipher, EVP_aes_256_gcm(), key, key);
	EVP_EncryptUpdate(cipher, out, &length, key, sizeof key);
	print_hex(out, length);

	size_t signature_size = sizeof out;
	EVP_MD_CTX *signer = EVP_MD_CTX_new();
	EVP_DigestSignInit(signer, NULL, NULL, NULL, EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, NULL, key, sizeof key));
	EVP_DigestSign(signer, out, &signature_size, key, sizeof key);
	print_hex(out, signature_size);
	return 5;
}
