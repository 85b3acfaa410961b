/* Fills, indexes and queries a table. Prints nanoseconds. */
#include <sqlite3.h>
#include <stdio.h>
#include <time.h>

int main(void)
{
	struct timespec start, end;
	sqlite3 *db;
	clock_gettime(CLOCK_MONOTONIC, &start);
	sqlite3_open(":memory:", &db);
	int status = sqlite3_exec(db,
				  "create table t(n, name);"
				  "with recursive c(n) as (select 1 union all select n + 1 from c where n < 60000)"
				  "  insert into t select n, printf('%x', n * 7919 % 10007) from c;"
				  "create index by_name on t(name);"
				  "select name, sum(n) from t group by name order by 2;",
				  0, 0, 0);
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%ld\n", (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec);
	return status;
}
