/* Packs a text and unpacks it again. It returns the outcome's CRC, or 0. */
#include "zlib.h"

void *allocate(void *unused, unsigned count, unsigned size);

static void release(void *unused, void *block) {}

unsigned long dyncode_entry(unsigned char *text, unsigned size)
{
	unsigned char *packed = allocate(0, size, 1), *again = allocate(0, size, 1);
	z_stream in = {.next_in = text, .avail_in = size, .next_out = packed, .avail_out = size / 2};
	in.zalloc = allocate, in.zfree = release;
	if (deflateInit(&in, 6) != Z_OK || deflate(&in, Z_FINISH) != Z_STREAM_END)
		return 0;
	z_stream out = {.next_in = packed, .avail_in = in.total_out, .next_out = again, .avail_out = size};
	out.zalloc = allocate, out.zfree = release;
	if (inflateInit(&out) != Z_OK || inflate(&out, Z_FINISH) != Z_STREAM_END)
		return 0;
	return crc32(0, again, out.total_out);
}
