/* The image brings its own memcpy, memmove, memset and memcmp. The rest are imports. */
#ifndef TENON_STRING_H
#define TENON_STRING_H

#include <stddef.h>

void *memcpy(void *__restrict, const void *__restrict, size_t);
void *memmove(void *, const void *, size_t);
void *memset(void *, int, size_t);
int memcmp(const void *, const void *, size_t);

/* A freestanding compiler would call these even for a few bytes. */
#define TENON_INLINE extern __inline__ __attribute__((__gnu_inline__, __always_inline__))
TENON_INLINE void *memcpy(void *__restrict __to, const void *__restrict __from, size_t __n) { return __builtin_memcpy(__to, __from, __n); }
TENON_INLINE void *memmove(void *__to, const void *__from, size_t __n) { return __builtin_memmove(__to, __from, __n); }
TENON_INLINE void *memset(void *__to, int __byte, size_t __n) { return __builtin_memset(__to, __byte, __n); }
#undef TENON_INLINE

void *memchr(const void *, int, size_t);
char *strcat(char *__restrict, const char *__restrict);
char *strchr(const char *, int);
int strcmp(const char *, const char *);
char *strcpy(char *__restrict, const char *__restrict);
size_t strcspn(const char *, const char *);
char *strdup(const char *);
size_t strlen(const char *);
char *strncat(char *__restrict, const char *__restrict, size_t);
int strncmp(const char *, const char *, size_t);
char *strncpy(char *__restrict, const char *__restrict, size_t);
size_t strnlen(const char *, size_t);
char *strpbrk(const char *, const char *);
char *strrchr(const char *, int);
size_t strspn(const char *, const char *);
char *strstr(const char *, const char *);

#endif
