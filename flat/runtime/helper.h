#include <stddef.h>
#include <stdint.h>

/* A function that compilers call by themselves. A plugin's own definition wins. */
#define HELPER __attribute__((weak))

typedef __int128 i128;
typedef unsigned __int128 u128;
