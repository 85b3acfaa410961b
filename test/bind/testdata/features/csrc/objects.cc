#include <iostream>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

extern "C" void note_start(char);
static struct Starter { Starter() { note_start('c'); } } starter;

static int ended;
struct Ender { int weight; ~Ender() { ended += weight; } };

int never_called(int n) { Ender e{5}; return std::vector<int>(n).at(3); }

extern "C" int catches(int n)
{
	static std::once_flag once;
	std::call_once(once, [] { ended = 1000; });
	std::thread([] { thread_local Ender e{100}; (void)e; }).join();
	try {
		Ender e{10};
		return std::vector<int>(1).at(n); // which the library throws from
	} catch (const std::out_of_range &) {
		try {
			throw std::runtime_error("abc");
		} catch (const std::exception &e) {
			return ended + std::string(e.what()).size();
		}
	}
}

extern "C" void greet(void)
{
	std::cout << "hello " << std::hex << 255;
	printf(" and more");
}
