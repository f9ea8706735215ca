// Rows of text in aligned columns. Start one with {.columns = N}; cells fill each row from the left.
#pragma once

#include "cli/terminal.h"

struct table_cell {
    char *text;
    enum style style;
};

enum { TABLE_MAX_COLUMNS = 12 };

struct table {
    size_t columns;
    size_t widths[TABLE_MAX_COLUMNS]; // so far; rows that are printed later line up where they fit
    size_t indent;
    VECTOR(struct table_cell) cells;
};

// A table whose first row is the headings, which end with NULL.
struct table table_new(const char *const *headings);
void table_add(struct table *table, enum style style, const char *format, ...) PRINTF(3, 4);
// Prints it and leaves it empty. A live terminal gets the last column cut to fit; empty columns take no room.
void table_print(struct table *table, struct terminal *terminal);
void table_cleanup(struct table *table);

// Prints the headings and a row for each item of a list, on standard output.
void table_print_list(const char *const *headings, const json_t *list,
                      void (*add_row)(struct table *table, const json_t *item));
