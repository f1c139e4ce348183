/* The text form of a report: `name: value` lines, with parts indented, and lists of like groups
 * as tables. */
#include "merge/findings.h"

#include <glib.h>
#include <inttypes.h>
#include <utlist.h>

enum {
    INDENT = 2,
    BRIEF_TEXT_WIDTH = 60,
};

struct page {
    FILE *stream;
    const char *prefix;
    bool brief;
};

static bool is_part(const struct finding *item)
{
    return item->header.kind >= FINDING_GROUP;
}

char *findings_make_printable(const char *text, size_t most_characters)
{
    GString *printable = g_string_new(NULL);
    for (; *text != '\0' && most_characters > 0; text = g_utf8_next_char(text), most_characters--) {
        gunichar character = g_utf8_get_char(text);
        g_string_append_unichar(printable, g_unichar_iscntrl(character) ? '?' : character);
    }
    g_string_append(printable, *text != '\0' ? "..." : "");
    return g_string_free(printable, FALSE);
}

char *findings_describe_value(const struct finding *item, size_t most_characters)
{
    double real = item->header.real;
    if (item->header.kind == FINDING_COUNT)
        return g_strdup_printf("%" PRIu64, item->header.count);
    if (item->header.kind == FINDING_REAL)
        return g_strdup_printf(real == 0 || ABS(real) >= 0.01 ? "%.3f" : "%.2g", real);
    return findings_make_printable(item->text, most_characters);
}

static bool has_same_columns(const struct finding *row, const struct finding *first)
{
    const struct finding *a = row->items, *b = first->items;
    while (a != NULL && b != NULL && !is_part(a) && strcmp(a->name, b->name) == 0) {
        a = a->next;
        b = b->next;
    }
    return row->header.kind == FINDING_GROUP && row->items != NULL && a == NULL && b == NULL;
}

bool findings_is_table(const struct finding *list)
{
    const struct finding *row;
    DL_FOREACH (list->items, row) {
        if (!has_same_columns(row, list->items))
            return false;
    }
    return list->items != NULL;
}

static void print_cells(const struct page *page, int indent, char *const *cells,
                        const struct finding *columns, const int *widths)
{
    fprintf(page->stream, "%s%*s", page->prefix, indent, "");
    for (const struct finding *column = columns; column != NULL; column = column->next) {
        int padding = *widths++ - (int)g_utf8_strlen(*cells, -1);
        bool is_text = column->header.kind == FINDING_TEXT, is_last = column->next == NULL;
        fprintf(page->stream, "%*s%s%*s", is_text ? 0 : padding, "", *cells++,
                is_last ? 0 : (is_text ? padding : 0) + INDENT, "");
    }
    fputc('\n', page->stream);
}

static void print_table(const struct page *page, int indent, const struct finding *rows,
                        uint64_t shown)
{
    GPtrArray *cells = g_ptr_array_new_with_free_func(g_free);
    const struct finding *cell;
    DL_FOREACH (rows->items, cell)
        g_ptr_array_add(cells, findings_make_printable(cell->name, SIZE_MAX));
    size_t columns = cells->len;
    for (const struct finding *row = rows; row != NULL && shown > 0; row = row->next, shown--) {
        DL_FOREACH (row->items, cell)
            g_ptr_array_add(cells, findings_describe_value(cell, page->brief && cell->next != NULL
                                                                     ? BRIEF_TEXT_WIDTH
                                                                     : SIZE_MAX));
    }
    int *widths = g_new0(int, columns);
    for (size_t i = 0; i < cells->len; i++)
        widths[i % columns] = MAX(widths[i % columns], (int)g_utf8_strlen(cells->pdata[i], -1));
    for (size_t i = 0; i < cells->len; i += columns)
        print_cells(page, indent, (char *const *)cells->pdata + i, rows->items, widths);
    g_free(widths);
    g_ptr_array_unref(cells);
}

/* NOLINTNEXTLINE(misc-no-recursion): a report is at most 32 deep */
static void print_item(const struct page *page, int indent, const struct finding *item,
                       bool in_list)
{
    bool is_list = item->header.kind == FINDING_LIST;
    uint64_t shown = is_list && page->brief ? item->header.count : UINT64_MAX;
    if (shown == 0)
        return;
    char *name = findings_make_printable(item->name, SIZE_MAX);
    char *value = is_part(item) ? NULL : findings_describe_value(item, SIZE_MAX);
    fprintf(page->stream, "%s%*s%s%s%s%s\n", page->prefix, indent, "", in_list ? "" : name,
            in_list ? "-" : ":", value != NULL ? " " : "", value != NULL ? value : "");
    g_free(name);
    g_free(value);
    if (is_list && findings_is_table(item)) {
        print_table(page, indent + INDENT, item->items, shown);
        return;
    }
    for (item = item->items; item != NULL && shown > 0; item = item->next, shown--)
        print_item(page, indent + INDENT, item, is_list);
}

void findings_print(FILE *stream, const struct findings *findings, const char *prefix, bool brief)
{
    const struct finding *item;
    DL_FOREACH (findings->items, item)
        print_item(&(struct page){stream, prefix, brief}, 0, item, false);
}

void findings_print_first_count(FILE *stream, const struct findings *findings, const char *prefix)
{
    const struct finding *item = findings_first_count(findings);
    if (item != NULL)
        print_item(&(struct page){stream, prefix, true}, 0, item, false);
}
