#include <sqlite3.h>
#include <stdio.h>

static int print_row(void *unused, int count, char **values, char **names)
{
	for (int i = 0; i < count; i++)
		printf("%s=%s%c", names[i], values[i] ? values[i] : "NULL", i + 1 < count ? ' ' : '\n');
	return 0;
}

int main(void)
{
	sqlite3 *db;
	char *error;
	sqlite3_open(":memory:", &db);
	sqlite3_exec(db,
		     "create table t(n, square);"
		     "with recursive c(n) as (select 1 union all select n + 1 from c where n < 2000)"
		     "  insert into t select n, n * n from c;"
		     "create index by_square on t(square);"
		     "select count(*), sum(square), sqrt(max(square)), json_object('n', min(n)) from t;",
		     print_row, 0, 0);
	int status = sqlite3_exec(db, "select * from missing", 0, 0, &error);
	fprintf(stderr, "%s\n", error);
	sqlite3_close(db);
	return 40 + status;
}
