/* Each of these is an import, which the host may or may not offer. */
#ifndef TENON_STDIO_H
#define TENON_STDIO_H

#include <stdarg.h>
#include <stddef.h>

#define EOF (-1)

__attribute__((__format__(__printf__, 1, 2))) int printf(const char *__restrict, ...);
__attribute__((__format__(__printf__, 3, 4))) int snprintf(char *__restrict, size_t, const char *__restrict, ...);
int vsnprintf(char *__restrict, size_t, const char *__restrict, va_list);
int putchar(int);
int puts(const char *);

#endif
