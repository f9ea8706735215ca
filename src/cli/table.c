// Rows of text in aligned columns.
#include "cli/table.h"

#include "base/text.h"

// One long cell must not push its whole column aside, nor a narrow terminal hide the last column.
enum { GAP = 2, WIDEST_ALIGNED = 48, NARROWEST_LAST = 16 };

struct table table_new(const char *const *headings)
{
    struct table table = {0};
    for (; headings[table.columns]; table.columns++)
        table_add(&table, STYLE_STRONG, "%s", headings[table.columns]);
    return table;
}

void table_add(struct table *table, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    VECTOR_PUSH(&table->cells, (struct table_cell){text_vformat(format, arguments), style});
    va_end(arguments);
}

static void measure(struct table *table)
{
    size_t *widths = table->widths;
    AUTO(buffer) struct buffer scratch = {0};
    for (size_t i = 0; i < table->cells.count; i++) {
        const char *text = table->cells.items[i].text;
        size_t width = terminal_add_safe(&scratch, text, strlen(text), WIDEST_ALIGNED);
        widths[i % table->columns] = MAX(widths[i % table->columns], width);
        buffer_truncate(&scratch, 0);
    }
}

void table_print(struct table *table, struct terminal *terminal)
{
    measure(table);
    AUTO(buffer) struct buffer line = {0};
    size_t room = terminal_columns(terminal);
    for (size_t first = 0; first + table->columns <= table->cells.count; first += table->columns) {
        size_t used = 0;
        size_t start = table->indent; // of the next cell
        for (size_t i = 0; i < table->columns; i++) {
            const struct table_cell *cell = &table->cells.items[first + i];
            if (*cell->text) {
                size_t gap = start > used ? start - used : used ? GAP : 0;
                buffer_printf(&line, "%*s", (int)gap, "");
                used += gap;
                size_t left = MAX(room - MIN(room, used), NARROWEST_LAST);
                used += terminal_add(terminal, &line, cell->style, cell->text,
                                     i + 1 < table->columns ? SIZE_MAX : left);
            }
            start += table->widths[i] ? table->widths[i] + GAP : 0;
        }
        buffer_add_char(&line, '\n');
        terminal_write(terminal, &line);
    }
    table_cleanup(table);
}

void table_cleanup(struct table *table)
{
    VECTOR_EACH(cell, &table->cells)
        free(cell->text);
    VECTOR_FREE(&table->cells);
}

void table_print_list(const char *const *headings, const json_t *list,
                      void (*add_row)(struct table *table, const json_t *item))
{
    struct table table = table_new(headings);
    for (size_t i = 0; i < json_array_size(list); i++)
        add_row(&table, json_array_get(list, i));
    struct terminal terminal = terminal_open(stdout);
    table_print(&table, &terminal);
}
