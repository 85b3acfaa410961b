#include <stddef.h>
#include <stdint.h>

/* A function that compilers call by themselves. A plugin's own definition wins. */
#define HELPER __attribute__((weak))

#ifdef __SIZEOF_INT128__
typedef __int128 i128;
typedef unsigned __int128 u128;
#endif

#ifdef BOARD
#define ALIAS(name, function) extern __typeof__(function) name __attribute__((weak, alias(#function)));

/* Arm has names of its own, and passes floats to them in integer registers whatever the ABI. */
#ifdef __arm__
#define NAME(usual, arm) arm
#define INTEGER_CALL __attribute__((pcs("aapcs")))
#else
#define NAME(usual, arm) usual
#define INTEGER_CALL
#endif
#endif
