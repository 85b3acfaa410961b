/* words.c for a process without a C library. */
void report(const char *line); /* written in Go */
unsigned fnv1a(const char *text);

struct word {
	char text[9];
};

int sort_words(const char *text)
{
	struct word words[16];
	int count = 0;
	for (; *text && count < 16; count++) {
		struct word word = {0};
		for (unsigned i = 0; *text && *text++ != ' '; i++)
			if (i < sizeof word - 1)
				word.text[i] = text[-1];
		int at = count;
		for (; at > 0 && __builtin_memcmp(&words[at - 1], &word, sizeof word) > 0; at--)
			words[at] = words[at - 1];
		words[at] = word;
	}
	for (int i = 0; i < count; i++) {
		char line[] = "1.           00000000";
		line[0] += i;
		for (int c = 0; words[i].text[c]; c++)
			line[3 + c] = words[i].text[c];
		for (unsigned hash = fnv1a(words[i].text), c = sizeof line - 2; hash; hash >>= 4)
			line[c--] = "0123456789abcdef"[hash & 15];
		report(line);
	}
	return count;
}

__attribute__((destructor)) static void leave(void) { report("goodbye"); }
