#define OWN_LIMIT 42
