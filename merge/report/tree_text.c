/* The text form of a report: `name: value` lines, with groups indented, and lists of like groups
 * as tables. */
#include "merge/report/tree.h"

#include <glib.h>
#include <inttypes.h>
#include <utlist.h>

enum {
    INDENT = 2,
    BRIEF_TEXT_WIDTH = 60,
    BRIEF_TABLE_WIDTH = 140,
    TEXT_COLUMNS_KEPT = 2,
};

struct printer {
    FILE *stream;
    const char *prefix;
    bool brief;
};

char *text_make_printable(const char *text, size_t most_characters)
{
    GString *printable = g_string_new(NULL);
    for (; *text != '\0' && most_characters > 0; text = g_utf8_next_char(text), most_characters--) {
        gunichar character = g_utf8_get_char(text);
        g_string_append_unichar(printable, g_unichar_iscntrl(character) ? '?' : character);
    }
    g_string_append(printable, *text != '\0' ? "..." : "");
    return g_string_free(printable, FALSE);
}

char *item_describe_value(const struct report_item *item, size_t most_characters)
{
    double real = item->header.real;
    if (item->header.kind == ITEM_COUNT)
        return g_strdup_printf("%" PRIu64, item->header.count);
    if (item->header.kind == ITEM_REAL)
        return g_strdup_printf(real == 0 || ABS(real) >= 0.01 ? "%.3f" : "%.2g", real);
    return text_make_printable(item->text, most_characters);
}

/* A brief row ends where a group or a list within it begins. */
static const struct report_item *next_cell(const struct report_item *cell, bool brief)
{
    return brief && cell->next != NULL && item_has_items(cell->next) ? NULL : cell->next;
}

static bool has_same_columns(const struct report_item *row, const struct report_item *first,
                             bool brief)
{
    const struct report_item *a = row->items, *b = first->items;
    while (a != NULL && b != NULL && !item_has_items(a) && strcmp(a->name, b->name) == 0) {
        a = next_cell(a, brief);
        b = next_cell(b, brief);
    }
    return row->header.kind == ITEM_GROUP && row->items != NULL && a == NULL && b == NULL;
}

static bool is_table(const struct report_item *list, bool brief)
{
    const struct report_item *row;
    DL_FOREACH (list->items, row) {
        if (!has_same_columns(row, list->items, brief))
            return false;
    }
    return list->items != NULL;
}

bool item_is_table(const struct report_item *list)
{
    return is_table(list, false);
}

static void print_cells(const struct printer *printer, int indent, char *const *cells,
                        const struct report_item *columns, const int *widths, size_t count)
{
    fprintf(printer->stream, "%s%*s", printer->prefix, indent, "");
    for (const struct report_item *column = columns; column != NULL && count-- > 0;
         column = column->next) {
        int padding = *widths++ - (int)g_utf8_strlen(*cells, -1);
        bool is_text = column->header.kind == ITEM_TEXT, is_last = count == 0;
        fprintf(printer->stream, "%*s%s%*s", is_text ? 0 : padding, "", *cells++,
                is_last ? 0 : (is_text ? padding : 0) + INDENT, "");
    }
    fputc('\n', printer->stream);
}

/* A brief table loses the columns that make it too wide, once its rows have their names. */
static size_t count_brief_columns(const struct report_item *column, const int *widths, size_t count)
{
    size_t kept = 0;
    for (int width = 0, texts = 0; column != NULL && kept < count; column = column->next, kept++) {
        width += widths[kept] + INDENT;
        if (texts >= TEXT_COLUMNS_KEPT && width > BRIEF_TABLE_WIDTH)
            break;
        texts += column->header.kind == ITEM_TEXT;
    }
    return kept;
}

static void print_table(const struct printer *printer, int indent, const struct report_item *rows,
                        uint64_t shown)
{
    GPtrArray *cells = g_ptr_array_new_with_free_func(g_free);
    const struct report_item *cell;
    for (cell = rows->items; cell != NULL; cell = next_cell(cell, printer->brief))
        g_ptr_array_add(cells, text_make_printable(cell->name, SIZE_MAX));
    size_t columns = cells->len;
    for (const struct report_item *row = rows; row != NULL && shown > 0; row = row->next, shown--) {
        for (cell = row->items; cell != NULL; cell = next_cell(cell, printer->brief))
            g_ptr_array_add(
                cells, item_describe_value(cell, printer->brief && next_cell(cell, true) != NULL
                                                     ? BRIEF_TEXT_WIDTH
                                                     : SIZE_MAX));
    }
    int *widths = g_new0(int, columns);
    for (size_t i = 0; i < cells->len; i++)
        widths[i % columns] = MAX(widths[i % columns], (int)g_utf8_strlen(cells->pdata[i], -1));
    const bool names_come_last = rows->items != NULL && rows->items->header.kind != ITEM_TEXT;
    const size_t kept = printer->brief && names_come_last
                            ? count_brief_columns(rows->items, widths, columns)
                            : columns;
    for (size_t i = 0; i < cells->len; i += columns)
        print_cells(printer, indent, (char *const *)cells->pdata + i, rows->items, widths, kept);
    g_free(widths);
    g_ptr_array_unref(cells);
}

/* NOLINTNEXTLINE(misc-no-recursion): a report is at most 32 deep */
static void print_item(const struct printer *printer, int indent, const struct report_item *item,
                       bool in_list)
{
    bool is_list = item->header.kind == ITEM_LIST;
    uint64_t shown = is_list && printer->brief ? item->header.count : UINT64_MAX;
    if (shown == 0)
        return;
    char *name = text_make_printable(item->name, SIZE_MAX);
    char *value = item_has_items(item) ? NULL : item_describe_value(item, SIZE_MAX);
    fprintf(printer->stream, "%s%*s%s%s%s%s\n", printer->prefix, indent, "", in_list ? "" : name,
            in_list ? "-" : ":", value != NULL ? " " : "", value != NULL ? value : "");
    g_free(name);
    g_free(value);
    if (is_list && is_table(item, printer->brief)) {
        print_table(printer, indent + INDENT, item->items, shown);
        return;
    }
    for (item = item->items; item != NULL && shown > 0; item = item->next, shown--)
        print_item(printer, indent + INDENT, item, is_list);
}

void tree_print(FILE *stream, const struct report_tree *tree, const char *prefix, bool brief)
{
    const struct report_item *item;
    DL_FOREACH (tree->items, item)
        print_item(&(struct printer){stream, prefix, brief}, 0, item, false);
}

void tree_print_first_count(FILE *stream, const struct report_tree *tree, const char *prefix)
{
    const struct report_item *item = tree_first_count(tree);
    if (item != NULL)
        print_item(&(struct printer){stream, prefix, true}, 0, item, false);
}
