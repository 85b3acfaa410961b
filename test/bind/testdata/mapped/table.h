static const char table[16 << 20] = {[8 << 20] = 42};
static int calls;
static inline int count(void) { return ++calls; }
static inline void *code(void) { return (void *)count; }
