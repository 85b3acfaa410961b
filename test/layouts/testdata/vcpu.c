#include <linux/kvm_host.h>

static void show(struct kvm_vcpu *v)
{
	pr_info("seen vcpu %d, mode %d, cr3 %lx, %llu exits, %llu of them halts\n", v->vcpu_id, v->mode, v->arch.cr3,
		v->stat.exits, v->stat.halt_exits);
}

#define FUNCTION "kvm_vcpu_halt"
#include "probe.h"
