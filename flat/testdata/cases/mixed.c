#define MIXED
#include "explicit.c"
