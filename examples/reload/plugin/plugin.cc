// A plugin with thread-local and static objects, which needs no special flags.
#include <stdexcept>
#include <string>
#include <vector>

static const std::string name = "version " + std::to_string(VERSION) + " of the plugin";
thread_local int built_as = VERSION;
thread_local char scratch[64];

extern "C" long plugin_double(long n)
{
	// Each thread must start with this version's values, and not with the last one's.
	if (built_as != VERSION || (scratch[0] && scratch[0] != name[8]))
		return -1;
	scratch[0] = name[8];
	try {
		if (n % 1000 == 0)
			throw std::runtime_error(name);
	} catch (const std::exception &) {
		return n + n;
	}
	std::vector<long> halves(2, n);
	return halves[0] + halves[1];
}
