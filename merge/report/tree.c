#include "merge/report/tree.h"

#include <glib.h>
#include <utlist.h>

static void add_line(struct report_item *group, const char *file, unsigned number,
                     struct output_text counts)
{
    struct report_line *line = g_new(struct report_line, 1);
    *line = (struct report_line){.file = file,
                                 .number = number,
                                 .first_event = group->items,
                                 .event_count = counts.size / sizeof(uint64_t),
                                 .counts = counts.bytes};
    for (size_t i = 0; i < line->event_count && line->first_event != NULL; i++)
        line->first_event = line->first_event->prev; /* the first item's is the last */
    DL_APPEND(group->lines, line);
}

/* Returns false for an item that belongs in the tree's branches. */
static bool take_aside(struct report_tree *tree, struct report_item *group,
                       const struct item_header *header, const char *name)
{
    struct output_text text = {name + header->name_size + 1, header->text_size};
    if (header->kind == ITEM_OUTPUT)
        tree->outputs[header->count] = text;
    else if (header->kind == ITEM_PLOT)
        tree->plots[tree->plot_count++] = (struct plot_text){name, text};
    else if (header->kind == ITEM_INSTRUCTIONS)
        tree->instructions = text;
    else if (header->kind == ITEM_LINE)
        add_line(group, name, (unsigned)header->count, text);
    return header->kind > ITEM_CLOSE;
}

/* NOLINTNEXTLINE(misc-no-recursion): a report is at most 32 deep */
static void read_items(struct report_tree *tree, struct report_item *group, const char **at,
                       const char *end)
{
    while (*at < end) {
        struct item_header header;
        memcpy(&header, *at, sizeof header);
        const char *name = *at + sizeof header, *text = name + header.name_size + 1;
        *at = text + header.text_size + 1;
        if (header.kind == ITEM_CLOSE)
            break;
        if (take_aside(tree, group, &header, name))
            continue;
        struct report_item *item = g_new0(struct report_item, 1);
        item->header = header;
        item->name = g_utf8_make_valid(name, -1);
        item->text = g_utf8_make_valid(text, -1);
        if (item_has_items(item))
            read_items(tree, item, at, end);
        DL_APPEND(group->items, item);
    }
}

struct report_tree tree_read(struct report_log log)
{
    struct report_tree tree = {0};
    const char *at = log.bytes;
    struct report_item top = {0};
    read_items(&tree, &top, &at, at + log.size);
    tree.items = top.items;
    return tree;
}

const struct report_item *tree_first_count(const struct report_tree *tree)
{
    const struct report_item *item;
    DL_SEARCH_SCALAR(tree->items, item, header.kind, ITEM_COUNT);
    return item;
}
