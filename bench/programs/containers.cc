// Ordinary C++: containers, strings, regular expressions and exceptions. Prints nanoseconds.
#include <chrono>
#include <cstdio>
#include <map>
#include <memory>
#include <regex>
#include <sstream>
#include <stdexcept>

int main()
{
	auto start = std::chrono::steady_clock::now();
	std::map<std::string, std::shared_ptr<int>> counts;
	std::regex word("[a-z]+[0-9]*7");
	int thrown = 0;
	for (unsigned i = 0, x = 1; i < 100000; i++, x = x * 1103515245 + 12345) {
		std::ostringstream key;
		key << "key" << x % 5003;
		auto &count = counts[key.str()];
		count = std::make_shared<int>(count ? *count + 1 : 1);
		try {
			if (i % 10 == 0 && std::regex_match(key.str(), word))
				throw std::runtime_error(key.str());
		} catch (const std::exception &) {
			thrown++;
		}
	}
	std::printf("%ld %d\n", std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count(), thrown);
}
