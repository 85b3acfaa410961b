#include <stdio.h>
#include <string.h>
#include <zstd.h>

static unsigned char plain[300000], packed[310000], again[300000];

int main(void)
{
	for (size_t i = 0; i < sizeof plain; i++)
		plain[i] = i * i >> 9;
	size_t size = ZSTD_compress(packed, sizeof packed, plain, sizeof plain, 7);
	printf("%zu bytes, then %zu\n", size, ZSTD_decompress(again, sizeof again, packed, size));
	puts(ZSTD_getErrorName(ZSTD_decompress(again, sizeof again, "rubbish", 7)));
	return memcmp(plain, again, sizeof plain) == 0 ? 4 : 1;
}
