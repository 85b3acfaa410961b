struct vector {
	double x, y;
};

/* As tree-sitter's, which passes in memory. */
struct node {
	unsigned context[4];
	unsigned long id, tree;
};

long add(long, long), many(char *, long, char *, long, char *, long, long, long);
int narrow(int, int), fail(int);
double measure(const char *, double);
struct vector scale(struct vector, double);
struct node child(struct node, unsigned);
long repeat(long (*)(long, long), long), repeat_on_thread(long (*)(long, long), long);
