unsigned fnv1a(const char *text)
{
	unsigned hash = 2166136261u;
	while (*text)
		hash = (hash ^ (unsigned char)*text++) * 16777619u;
	return hash;
}

struct digest {
	unsigned length, hash;
};

struct digest measure(const char *text)
{
	struct digest digest = {0, fnv1a(text)};
	while (text[digest.length])
		digest.length++;
	return digest;
}
