int from_the_image(void);
static int doubled(int x) { return from_the_image() * x; }
int shared_numbers[4] = {1, 2, 3, 4}, (*shared_hook)(int) = doubled;
double shared_weight = 1.5;
__thread int shared_per_thread = 10000;
int shared_sum(void) { return shared_numbers[0] + shared_numbers[1] + shared_numbers[2] + shared_numbers[3] + shared_weight; }

__attribute__((symver("versioned@OLD"))) int old(void) { return 1; }
__attribute__((symver("versioned@@NEW"))) int new(void) { return 2; }
