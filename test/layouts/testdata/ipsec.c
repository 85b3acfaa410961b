#include <net/xfrm.h>

static void show(struct xfrm_state *x)
{
	pr_info("seen spi %x, proto %u, mode %u, family %u, reqid %u, limit %llu\n", ntohl(x->id.spi), x->id.proto,
		x->props.mode, x->props.family, x->props.reqid, x->lft.hard_byte_limit);
}

#define FUNCTION "xfrm_state_add"
#include "probe.h"
