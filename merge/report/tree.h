/* A tool's report as a tree, read from the log of its calls. */
#ifndef REPORT_TREE_H
#define REPORT_TREE_H

#include "tools/sdk/options.h"
#include "tools/sdk/results/plots.h"
#include "tools/sdk/results/report.h"

/* A source line's shares of some counts of its group. It points into the log. */
struct report_line {
    const char *file;
    unsigned number;
    const struct report_item *first_event;
    size_t event_count;
    const char *counts; /* uint64_t, not aligned */
    struct report_line *prev, *next;
};

struct report_item {
    struct item_header header;
    char *name, *text;         /* valid UTF-8 */
    struct report_item *items; /* of a group or a list */
    struct report_line *lines; /* of a group */
    struct report_item *prev, *next;
};

struct report_tree {
    struct report_item *items;
    /* What the tool has written itself for -o and its other outputs. */
    struct output_text {
        const char *bytes; /* in the log; NULL if the tool wrote none */
        size_t size;
    } outputs[OUTPUTS_MAX];
    size_t plot_count;
    struct plot_text {
        const char *name;
        struct output_text points; /* struct plot_point, not aligned */
    } plots[PLOTS_MAX];
    struct output_text instructions; /* such points too */
};

static inline bool item_has_items(const struct report_item *item)
{
    return item->header.kind >= ITEM_GROUP;
}

/* The log must outlast the result. */
struct report_tree tree_read(struct report_log log);

/* The first count at the top level, or NULL. */
const struct report_item *tree_first_count(const struct report_tree *tree);

/* tree_text.c. Every line starts with `prefix`. With `brief`, lists are cut short as the tool
 * asked. */
void tree_print(FILE *stream, const struct report_tree *tree, const char *prefix, bool brief);
void tree_print_first_count(FILE *stream, const struct report_tree *tree, const char *prefix);

/* Whether a list's items are groups with the same figures. */
bool item_is_table(const struct report_item *list);

/* For an item that is neither a group nor a list. The caller frees the result, which is printable.
 */
char *item_describe_value(const struct report_item *item, size_t most_characters);

/* Names come from the program, and must not steer the terminal. The caller frees the result. */
char *text_make_printable(const char *text, size_t most_characters);

#endif
