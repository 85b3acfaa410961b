#include <stddef.h>

size_t distinct_words(const char *text);
