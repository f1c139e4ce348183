#include "merge/page/sources.h"

#include "merge/page/excerpt.h"
#include "tools/sdk/tool_windows.h"

#include <utlist.h>

#define LEAST_SHARE 0.001

enum {
    FUNCTIONS_MAX = 200,
    LINES_MAX = 30000,
};

struct source_file {
    size_t index;
    const char *path;
    GArray *lines;
    uint64_t built_ns; /* of the oldest image that has code from it */
};

struct candidate {
    const struct report_item *function;
    size_t row;
    double share;
};

struct sources sources_make(void)
{
    return (struct sources){g_ptr_array_new_with_free_func(g_free),
                            g_hash_table_new(g_str_hash, g_str_equal), 0};
}

static const struct report_item *find_item(const struct report_item *group, const char *name)
{
    const struct report_item *item;
    DL_FOREACH (group != NULL ? group->items : NULL, item) {
        if (strcmp(item->name, name) == 0)
            break;
    }
    return item;
}

static double find_count(const struct report_item *group, const char *name)
{
    const struct report_item *item = find_item(group, name);
    return item != NULL && item->header.kind == ITEM_COUNT ? (double)item->header.count : 0;
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->share != b->share)
        return a->share < b->share ? 1 : -1;
    return (a->row > b->row) - (a->row < b->row);
}

/* By its largest share of any event, with its callees or without. */
static void rank(GArray *list, const struct report_item *all, const struct report_line *model)
{
    struct candidate *candidates = (struct candidate *)list->data;
    const struct report_item *event = model->first_event, *function;
    for (size_t left = model->event_count; left > 0; left--, event = event->next) {
        double sum = 0;
        DL_FOREACH (all, function)
            sum += find_count(function, event->name);
        for (size_t i = 0; i < list->len && sum > 0; i++) {
            double own = find_count(candidates[i].function, event->name);
            double inclusive =
                find_count(find_item(candidates[i].function, "inclusive"), event->name);
            candidates[i].share = MAX(candidates[i].share, MAX(own, inclusive) / sum);
        }
    }
    g_array_sort(list, compare_candidates);
}

static struct source_file *find_file(struct sources *sources, const char *path)
{
    struct source_file *file = g_hash_table_lookup(sources->by_path, path);
    if (file != NULL)
        return file;
    uint64_t run_end_ns = tool_windows()->lifetime.end_ns;
    file = g_new(struct source_file, 1);
    *file =
        (struct source_file){sources->files->len, path, g_array_new(FALSE, FALSE, sizeof(unsigned)),
                             run_end_ns != 0 ? run_end_ns : NO_END};
    g_ptr_array_add(sources->files, file);
    g_hash_table_insert(sources->by_path, (void *)path, file);
    return file;
}

static uint64_t find_build_time_ns(const struct report_item *function)
{
    const struct report_item *image = find_item(function, "image");
    struct stat status;
    return image != NULL && stat(image->text, &status) == 0 ? file_written_ns(&status) : NO_END;
}

static json_t *take_lines(struct sources *sources, const struct report_item *function)
{
    uint64_t built_ns = find_build_time_ns(function);
    json_t *list = json_array();
    const struct report_line *line;
    DL_FOREACH (function->lines, line) {
        struct source_file *file = find_file(sources, line->file);
        file->built_ns = MIN(file->built_ns, built_ns);
        g_array_append_vals(file->lines, &line->number, 1);
        json_t *costs = json_array();
        for (size_t i = 0; i < line->event_count; i++) {
            uint64_t count;
            memcpy(&count, line->counts + i * sizeof count, sizeof count);
            json_array_append_new(costs, json_integer((json_int_t)count));
        }
        json_array_append_new(list, json_pack("{sI sI so}", "file", (json_int_t)file->index, "line",
                                              (json_int_t)line->number, "costs", costs));
        sources->line_count++;
    }
    return list;
}

json_t *sources_describe_lines(struct sources *sources, const struct report_item *list)
{
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
    const struct report_item *function;
    size_t row = 0;
    DL_FOREACH (list->items, function) {
        if (function->lines != NULL)
            g_array_append_vals(candidates, &(struct candidate){function, row, 0}, 1);
        row++;
    }
    if (candidates->len == 0)
        return NULL;
    const struct candidate *all = (const struct candidate *)candidates->data;
    const struct report_line *model = all->function->lines;
    json_t *events = json_array(), *lines = json_object();
    for (const struct report_item *event = model->first_event;
         json_array_size(events) < model->event_count; event = event->next)
        json_array_append_new(events, json_string(event->name));
    rank(candidates, list->items, model);
    for (size_t i = 0; i < MIN(candidates->len, FUNCTIONS_MAX) && all[i].share >= LEAST_SHARE &&
                       sources->line_count < LINES_MAX;
         i++) {
        g_autofree char *key = g_strdup_printf("%zu", all[i].row);
        json_object_set_new(lines, key, take_lines(sources, all[i].function));
    }
    return json_pack("{so so}", "events", events, "lines", lines);
}

json_t *sources_finish(struct sources *sources)
{
    json_t *list = json_array();
    for (size_t i = 0; i < sources->files->len; i++) {
        struct source_file *file = sources->files->pdata[i];
        json_array_append_new(list, excerpt_read(file->path, file->lines, file->built_ns));
        g_array_unref(file->lines);
    }
    g_hash_table_unref(sources->by_path);
    g_ptr_array_unref(sources->files);
    return list;
}
