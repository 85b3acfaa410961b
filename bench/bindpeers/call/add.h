static inline long add(long a, long b) { return a + b; }
static inline long add_short(long a, long b) { return a + b; }
