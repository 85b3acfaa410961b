#include <stdio.h>
#include <string.h>
#include <zlib.h>

static unsigned char plain[100000], packed[110000], again[100000];

int main(void)
{
	for (size_t i = 0; i < sizeof plain; i++)
		plain[i] = i * i >> 7;
	uLongf packed_size = sizeof packed, again_size = sizeof again;
	compress2(packed, &packed_size, plain, sizeof plain, 9);
	uncompress(again, &again_size, packed, packed_size);
	printf("%s: %lu bytes, crc %08lx\n", zlibVersion(), packed_size, crc32(0, packed, packed_size));
	return memcmp(plain, again, sizeof plain) == 0 ? 3 : 1;
}
