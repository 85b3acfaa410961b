/* 64 threads make the first calls at once. With -DREENTER, the library's constructor
 * calls one of the same stubs. */

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

enum { THREADS = 64 };

int is_ready(void);
double scale(int, double);
static pthread_barrier_t start;
static _Atomic int right;

#ifdef REENTER
void during_load(void) { printf("the constructor sees %d\n", is_ready()); }
#endif

static void *race(void *argument)
{
	int n = (long)argument;
	pthread_barrier_wait(&start);
	if (n % 4 == 3)
		usleep(300 * n); /* some come while the constructor runs */
	right += n % 2 ? is_ready() && scale(n, 0.5) == n * 0.5 : scale(n, 3) == n * 3 && is_ready();
	return NULL;
}

int main(void)
{
	pthread_t threads[THREADS];
	pthread_barrier_init(&start, NULL, THREADS);
	for (long i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, race, (void *)i);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	printf("%d right\n", right);
}
