/* A tool's report as a tree, and its two forms. */
#ifndef MERGE_FINDINGS_H
#define MERGE_FINDINGS_H

#include "tools/sdk/options.h"
#include "tools/sdk/results/plots.h"
#include "tools/sdk/results/report.h"

#include <jansson.h>

struct finding {
    struct finding_header header;
    char *name, *text;     /* valid UTF-8 */
    struct finding *items; /* of a group or a list */
    struct finding *prev, *next;
};

struct findings {
    struct finding *items;
    struct output_text {
        const char *bytes; /* in the log; NULL if the tool wrote none */
        size_t size;
    } outputs[OUTPUTS_MAX];
    size_t plot_count;
    struct plot_text {
        const char *name;
        struct output_text points; /* struct plot_point, not aligned */
    } plots[PLOTS_MAX];
};

/* The log must outlast the result. */
struct findings findings_read(struct report_log log);

/* At the top level; or NULL. */
const struct finding *findings_first_count(const struct findings *findings);

/* With the key "not_sums", if the tool has reported integers: their names, from any depth. */
json_t *findings_to_json(const struct findings *findings);

/* findings_text.c. Every line starts with `prefix`. With `brief`, lists are cut short as the tool
 * asked. */
void findings_print(FILE *stream, const struct findings *findings, const char *prefix, bool brief);
void findings_print_first_count(FILE *stream, const struct findings *findings, const char *prefix);

/* Whether a list's items are groups with the same figures. */
bool findings_is_table(const struct finding *list);

/* For one that is no part. The caller frees the result, which is printable. */
char *findings_describe_value(const struct finding *item, size_t most_characters);

/* Names come from the program, and must not steer the terminal. The caller frees the result. */
char *findings_make_printable(const char *text, size_t most_characters);

#endif
