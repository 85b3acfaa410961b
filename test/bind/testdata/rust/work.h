#include <stdint.h>

typedef struct { uint64_t words; double mean; } summary;
summary summarise(const char *text);
uint32_t survives_panics(uint32_t threads);
