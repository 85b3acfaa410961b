/* Points a library's thread-local block at other storage. The system's loader calls this
 * as the resolver of an indirect function: after it has placed the block, and before it
 * fills it in on every thread. See slots.go. */
#include <link.h>
#include <stdint.h>
#include <string.h>

struct refill {
	struct link_map *older;
	const char *path;
	uintptr_t field; /* where a link_map has the block's offset */
	intptr_t offset; /* exchanged with that */
	uintptr_t done;
} tenon_refill;

void *tenon_redirect_block(void)
{
	struct link_map *newest = tenon_refill.older;
	while (newest->l_next)
		newest = newest->l_next;
	if (strcmp(newest->l_name, tenon_refill.path) == 0) {
		intptr_t *offset = (intptr_t *)((char *)newest + tenon_refill.field), own = *offset;
		*offset = tenon_refill.offset;
		tenon_refill.offset = own;
		tenon_refill.done = 1;
	}
	return 0;
}
