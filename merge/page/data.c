#include "merge/page/data.h"

#include "merge/page/results.h"
#include "merge/page/series.h"

#include <zlib.h>

enum {
    PROCESSES_PLOTTED = 4,
    PROCESSES_SHOWN = 20,
    ROWS_MAX = 200000,      /* of a list in the main report */
    PROCESS_ROWS_MAX = 200, /* and in each process's, beside a total */
    REAL_DIGITS = 15,
};

static int compare_longest_first(const void *left, const void *right, void *seconds)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    double time_a = ((const double *)seconds)[a], time_b = ((const double *)seconds)[b];
    return time_a != time_b ? (time_a < time_b ? 1 : -1) : (a > b) - (a < b);
}

/* Their numbers, by native time. The caller frees them. */
static size_t *rank_processes(const json_t *stats, size_t count)
{
    double *seconds = g_new0(double, count);
    size_t index, *order = g_new(size_t, count);
    const json_t *slice;
    json_array_foreach (json_object_get(stats, "timeline"), index, slice)
        seconds[(size_t)member_number(slice, "process")] += member_number(slice, "native_s");
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    if (count > 0)
        qsort_r(order, count, sizeof *order, compare_longest_first, seconds);
    g_free(seconds);
    return order;
}

static json_t *name_process(const json_t *entry)
{
    const char *name = basename(member_text(entry, "executable"));
    double pid = member_number(entry, "pid");
    if (json_object_get(entry, "rank") == NULL)
        return json_sprintf("%s (process %.0f)", name, pid);
    return json_sprintf("%s (process %.0f, rank %.0f)", name, pid, member_number(entry, "rank"));
}

static json_t *describe_processes(const struct reports *reports, const json_t *stats,
                                  struct texts texts)
{
    size_t count = json_array_size(reports->processes);
    size_t most_rows = reports->total.bytes != NULL ? PROCESS_ROWS_MAX : ROWS_MAX / PROCESSES_SHOWN;
    g_autofree size_t *order = rank_processes(stats, count);
    json_t *list = json_array();
    for (size_t rank = 0; rank < MIN(count, PROCESSES_SHOWN); rank++) {
        const json_t *entry = json_array_get(reports->processes, order[rank]);
        struct report_tree tree = reports_read(reports, order[rank]);
        json_array_append_new(
            list,
            json_pack("{so sO* so* so*}", "name", name_process(entry), "command",
                      json_object_get(entry, "command"), "results",
                      count > 1 ? results_describe(&tree, most_rows, texts, NULL) : NULL, "plots",
                      rank < PROCESSES_PLOTTED ? series_describe(&tree, stats, order[rank])
                                               : NULL));
    }
    return list;
}

static json_t *describe(const struct reports *reports, const struct report_tree *total,
                        const json_t *stats)
{
    json_auto_t *indices = json_object();
    struct texts texts = {json_array(), indices};
    struct sources sources = sources_make();
    json_t *results = total != NULL ? results_describe(total, ROWS_MAX, texts, &sources) : NULL;
    return json_pack("{so* so so sI sb so}", "results", results, "files", sources_finish(&sources),
                     "processes", describe_processes(reports, stats, texts), "processCount",
                     (json_int_t)json_array_size(reports->processes), "isSerial",
                     member_is_true(stats, "serial"), "texts", texts.list);
}

void data_write(FILE *page, const struct reports *reports, const struct report_tree *total,
                const json_t *stats)
{
    json_auto_t *model = describe(reports, total, stats);
    g_autofree char *text = json_dumps(model, JSON_COMPACT | JSON_REAL_PRECISION(REAL_DIGITS));
    uLongf size = text != NULL ? compressBound(strlen(text)) : 0;
    Bytef *packed = g_malloc(size);
    if (text == NULL || compress(packed, &size, (const Bytef *)text, strlen(text)) != Z_OK)
        sdbi_refuse("there is no memory for the page");
    g_autofree char *letters = g_base64_encode(packed, size);
    g_free(packed);
    fputs(letters, page);
}
