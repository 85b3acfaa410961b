unsigned fnv1a(const char *text)
{
	unsigned hash = 2166136261u;
	while (*text)
		hash = (hash ^ (unsigned char)*text++) * 16777619u;
	return hash;
}
