/* A plugin with all that has to be bound: a constructor, pointers, and one that is not aligned. */
void print(const char *);

static const char *const words[] = {"one ", "two ", "three "};
static struct __attribute__((packed)) { char first; void (*say)(const char *); } volatile odd = {1, print};
static int calls, step = 11;

__attribute__((constructor)) static void construct(void) { print("constructed "); }

int dyncode_entry(int a, int b, int c, int d)
{
	odd.say(words[calls++ % 3]);
	step += calls / 4;
	return (a + 2 * b + 3 * c + 4 * d) / (step - 6) + calls * step;
}
