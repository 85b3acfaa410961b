void print(const char *), print_number(long);
int driver_open(void);

char *erl_id = "app", *erl_dependancies[] = {"driver", 0};
int total;

void _init(void) { print("+app "); }
void _fini(void) { print("-app "); }

__attribute__((noinline)) void report(int n)
{
	total = n;
	print_number(n);
	print(" ");
}

int _start(int argc, char **argv)
{
	print(argv[argc - 1]);
	print(" ");
	report(driver_open());
	return 0;
}
