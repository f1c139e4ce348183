#include "merge/page/results.h"

#include <inttypes.h>
#include <math.h>
#include <utlist.h>

#define EXACT_IN_SCRIPTS (UINT64_C(1) << 53)

enum {
    COLUMNS_MAX = 256,
};

struct context {
    size_t most_rows;
    struct texts texts;
    struct sources *sources;
};

/* A list becomes a table, with a column for each figure that any of its items has. */
struct table {
    const struct context *context;
    size_t width;
    struct column {
        const char *group;
        const struct report_item *first;
    } columns[COLUMNS_MAX];
};

static const char *name_kind(const struct report_item *item)
{
    if (item->header.kind == ITEM_COUNT)
        return item->header.is_no_sum ? "integer" : "count";
    return item->header.kind == ITEM_REAL ? "real" : "text";
}

static json_t *index_text(struct texts texts, const char *text)
{
    json_t *index = json_object_get(texts.indices, text);
    if (index == NULL) {
        g_autofree char *printable = text_make_printable(text, SIZE_MAX);
        index = json_integer((json_int_t)json_array_size(texts.list));
        json_array_append_new(texts.list, json_string(printable));
        json_object_set_new(texts.indices, text, index);
    }
    return json_incref(index);
}

static json_t *describe_value(const struct context *context, const struct report_item *item)
{
    if (item->header.kind == ITEM_TEXT)
        return index_text(context->texts, item->text);
    if (item->header.kind == ITEM_REAL)
        return isfinite(item->header.real) ? json_real(item->header.real) : json_null();
    return item->header.count < EXACT_IN_SCRIPTS ? json_integer((json_int_t)item->header.count)
                                                 : json_sprintf("%" PRIu64, item->header.count);
}

static json_t *make_group(void)
{
    return json_pack("{s[] s[]}", "figures", "parts");
}

static bool fits_column(const struct column *column, const char *group,
                        const struct report_item *item)
{
    return column->first->header.kind == item->header.kind &&
           strcmp(column->first->name, item->name) == 0 && strcmp(column->group, group) == 0;
}

/* Returns false if the table has no room for another column. */
static bool add_cell(struct table *table, json_t *row, const char *group,
                     const struct report_item *item)
{
    size_t at = json_array_size(row); /* right, if all rows are alike */
    if (at == table->width || !fits_column(&table->columns[at], group, item)) {
        for (at = 0; at < table->width; at++) {
            const json_t *cell = json_array_get(row, at);
            if ((cell == NULL || json_is_null(cell)) &&
                fits_column(&table->columns[at], group, item))
                break;
        }
    }
    if (at == COLUMNS_MAX)
        return false;
    if (at == table->width)
        table->columns[table->width++] = (struct column){group, item};
    while (json_array_size(row) <= at)
        json_array_append_new(row, json_null());
    json_array_set_new(row, at, describe_value(table->context, item));
    return true;
}

static json_t *describe_columns(const struct table *table)
{
    json_t *columns = json_array();
    for (const struct column *each = table->columns; each < table->columns + table->width; each++)
        json_array_append_new(columns, json_pack("{ss ss ss}", "name", each->first->name, "group",
                                                 each->group, "kind", name_kind(each->first)));
    return columns;
}

static bool has_only_figures(const struct report_item *group)
{
    const struct report_item *item;
    DL_FOREACH (group->items, item) {
        if (item_has_items(item))
            return false;
    }
    return group->header.kind == ITEM_GROUP;
}

/* NOLINTBEGIN(misc-no-recursion): a report is at most 32 deep */

static void add_to_group(const struct context *context, json_t *group,
                         const struct report_item *item);

/* What is no cell goes to `rest`, which is made when it is needed. */
static void add_to_row(struct table *table, json_t *row, json_t **rest, const char *group,
                       const struct report_item *item)
{
    if (has_only_figures(item)) {
        const struct report_item *figure;
        DL_FOREACH (item->items, figure)
            add_to_row(table, row, rest, item->name, figure);
    } else if (item_has_items(item) ? item->items != NULL : !add_cell(table, row, group, item)) {
        *rest = *rest != NULL ? *rest : make_group();
        add_to_group(table->context, *rest, item);
    }
}

static json_t *describe_list(const struct context *context, const struct report_item *list)
{
    struct table *table = &(struct table){.context = context};
    json_t *rows = json_array(), *rests = json_object();
    size_t count = 0;
    const struct report_item *item, *member;
    DL_FOREACH (list->items, item) {
        if (count++ >= context->most_rows)
            continue;
        json_t *row = json_array(), *rest = NULL;
        if (item->header.kind != ITEM_GROUP)
            add_to_row(table, row, &rest, "", item);
        DL_FOREACH (item->header.kind == ITEM_GROUP ? item->items : NULL, member)
            add_to_row(table, row, &rest, "", member);
        json_array_append_new(rows, row);
        g_autofree char *key = rest != NULL ? g_strdup_printf("%zu", count - 1) : NULL;
        if (rest != NULL)
            json_object_set_new(rests, key, rest);
    }
    return json_pack("{so so so sI so*}", "columns", describe_columns(table), "rows", rows, "rests",
                     rests, "omitted", (json_int_t)(count - json_array_size(rows)), "source",
                     context->sources != NULL ? sources_describe_lines(context->sources, list)
                                              : NULL);
}

static json_t *describe_group(const struct context *context, const struct report_item *items)
{
    json_t *group = make_group();
    const struct report_item *item;
    DL_FOREACH (items, item)
        add_to_group(context, group, item);
    return group;
}

static void add_to_group(const struct context *context, json_t *group,
                         const struct report_item *item)
{
    bool is_list = item->header.kind == ITEM_LIST;
    if (!item_has_items(item))
        json_array_append_new(json_object_get(group, "figures"),
                              json_pack("{ss ss so}", "name", item->name, "kind", name_kind(item),
                                        "value", describe_value(context, item)));
    else if (item->items != NULL)
        json_array_append_new(json_object_get(group, "parts"),
                              json_pack("{ss sb so}", "name", item->name, "isOpen",
                                        !is_list || item->header.count > 0,
                                        is_list ? "table" : "group",
                                        is_list ? describe_list(context, item)
                                                : describe_group(context, item->items)));
}

/* NOLINTEND(misc-no-recursion) */

json_t *results_describe(const struct report_tree *tree, size_t most_rows, struct texts texts,
                         struct sources *sources)
{
    return describe_group(&(struct context){most_rows, texts, sources}, tree->items);
}
