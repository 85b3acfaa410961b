/* What kbuild puts into a kernel module, for modules that are only ever checked,
   never loaded. It needs no kernel headers and serves any machine. */
#define IN(name) __attribute__((used, section(name), aligned(1)))
#define JOIN(a, b) a##b
#define UNIQUE(n) JOIN(entry_, n)

#define INFO(entry) static const char UNIQUE(__COUNTER__)[] IN(".modinfo") = entry

struct version {
	unsigned long crc;
	char name[64 - sizeof(long)];
};
#define VERSION(symbol, crc) static const struct version version_##symbol IN("__versions") = {crc, #symbol}

#define MODULE(name, vermagic, license)                                \
	char __this_module[896] IN(".gnu.linkonce.this_module") = {0}; \
	INFO("name=" name);                                            \
	INFO("vermagic=" vermagic);                                    \
	INFO("license=" license)

#define REFER(symbol)         \
	extern char symbol[]; \
	static void *use_##symbol __attribute__((used)) = symbol
#define IMPORT(symbol, crc) \
	REFER(symbol);      \
	VERSION(symbol, crc)

/* kind is "" or "_gpl". Compile with -fno-toplevel-reorder, or without -O. */
#define EXPORT(symbol, crc, kind, space)                                                              \
	char symbol[1];                                                                               \
	static const char name_##symbol[] IN("__ksymtab_strings") = #symbol;                          \
	static const char space_##symbol[] IN("__ksymtab_strings") = space;                           \
	static const void *export_##symbol[] IN("__ksymtab" kind) = {symbol, name_##symbol, space_##symbol}; \
	static const unsigned crc_##symbol IN("__kcrctab" kind) = crc
