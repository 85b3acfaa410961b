// Package flat turns plain C into an image that needs no loader: code and data
// with no file format around them. A host, such as a driver or a firmware, copies
// the image to any address that is aligned as it asks, and calls offset 0.
//
// The entry function is [Options].Entry, or else dyncode_entry or main. Whatever the sources
// leave undefined is an import, which the image asks its host for on the first call, through
//
//	void *resolver(uint64_t hash, void *cookie)
//
// An image with imports takes (resolver, cookie) ahead of the entry's own
// parameters, unless those already start with a resolver. [Description] says which,
// and lists the imports and the rights that each page needs.
package flat
