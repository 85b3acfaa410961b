/* One call for several rows, rather than three for each column. It is bound with SQLite. */
#include <sqlite3.h>
#include <string.h>

typedef struct {
	int type, size;
	sqlite3_int64 integer;
	double real;
	const char *bytes; /* which last until the next step */
} cell;

static inline void cell_read(cell *c, sqlite3_value *v)
{
	c->size = 0;
	switch (c->type = sqlite3_value_type(v)) {
	case SQLITE_INTEGER:
		c->integer = sqlite3_value_int64(v);
		break;
	case SQLITE_FLOAT:
		c->real = sqlite3_value_double(v);
		break;
	case SQLITE_TEXT:
	case SQLITE_BLOB:
		c->bytes = c->type == SQLITE_TEXT ? sqlite3_value_text(v) : sqlite3_value_blob(v);
		c->size = sqlite3_value_bytes(v);
	}
}

typedef struct {
	int status; /* of the last step */
	int rows;
	int used; /* of the bytes */
	char bytes[4096]; /* of the cells, in order, but for a row that the statement is still on */
} batch;

/* Copies a row's bytes, if they fit. */
static inline int batch_keep(batch *b, const cell *row, int columns)
{
	size_t used = b->used;
	for (const cell *c = row; c < row + columns; used += c++->size) {
		if (used + c->size > sizeof b->bytes)
			return 0;
		if (c->size > 0)
			memcpy(b->bytes + used, c->bytes, c->size);
	}
	b->used = used;
	return 1;
}

/* Reads the row that the statement is on. That takes no step, so it is short. */
static inline void row_read(sqlite3_stmt *s, cell *row, int columns)
{
	for (int i = 0; i < columns; i++)
		cell_read(row + i, sqlite3_column_value(s, i));
}

static inline void batch_fill(batch *b, sqlite3_stmt *s, cell *row, int columns, int most)
{
	for (b->rows = b->used = 0; (b->status = sqlite3_step(s)) == SQLITE_ROW; row += columns) {
		row_read(s, row, columns);
		if (++b->rows == most || !batch_keep(b, row, columns))
			return;
	}
}
