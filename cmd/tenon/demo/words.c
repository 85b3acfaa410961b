#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void report(const char *line); /* written in Go */
unsigned fnv1a(const char *text);

static int compare(const void *a, const void *b) { return strcmp(*(char *const *)a, *(char *const *)b); }

int sort_words(const char *text)
{
	char copy[128], *words[16], line[160];
	int count = 0;
	snprintf(copy, sizeof copy, "%s", text);
	for (char *word = strtok(copy, " "); word && count < 16; word = strtok(NULL, " "))
		words[count++] = word;
	qsort(words, count, sizeof *words, compare);
	for (int i = 0; i < count; i++) {
		snprintf(line, sizeof line, "%d. %-8s  %08x", i + 1, words[i], fnv1a(words[i]));
		report(line);
	}
	return count;
}

__attribute__((destructor)) static void leave(void) { report("goodbye"); }
