/* For flat images that ask their host for functions by hand. */
#ifndef TENON_DYNCODE_KERNEL_H
#define TENON_DYNCODE_KERNEL_H

#include <stddef.h>
#include <stdint.h>

/* The host's resolver. It returns null for a name that the host does not offer. */
typedef void *(*neverc_kern_resolve_t)(uint64_t hash, void *cookie);

/* 64-bit FNV-1a of a name, without its leading underscores. */
static __inline__ __attribute__((unused)) uint64_t neverc_kern_hash(const char *name)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325);
	while (*name == '_')
		name++;
	while (*name)
		hash = (hash ^ (unsigned char)*name++) * UINT64_C(0x100000001b3);
	return hash;
}

/* Goes in front of dyncode_entry. */
#define NEVERC_KERNEL_ENTRY __attribute__((used))

#endif
