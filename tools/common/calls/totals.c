#include "totals.h"

#include "../jit_names.h"
#include "../rows.h"
#include "../text.h"
#include "history.h"

#include <inttypes.h>
#include <sys/param.h>

#define NO_CALLER "(no caller)"

enum {
    CALLS_SHOWN = 10,
};

struct call {
    struct place site, callee; /* the first has the counts */
    bool leads_to_main;
};

/* A key of `edges` is the size of the site's key, that key with zeros up to a whole word, and the
 * callee's. One of `stacks` is a folded stack. */
static sdbi_table *edges, *stacks;
static sdbi_output *folded_file;

/* For the report. */
static sdbi_table *inclusive;
static struct call *calls;
static size_t call_count;

static const struct place no_caller = {
    .image = "???", .function = NO_CALLER, .home = "???", .file = "???"};

void totals_setup(void)
{
    edges = sdbi_total_table(calls_settings.columns + 1, SDBI_SUM);
    stacks = sdbi_total_table(1, SDBI_SUM);
    if (calls_options.folded != NULL)
        folded_file = sdbi_output_create(calls_options.folded);
}

struct costs *totals_find_costs(const struct node *site, const struct node *callee)
{
    const uint64_t site_size = site != NULL ? site->row->key_size : 0;
    const size_t start = sizeof site_size + roundup(site_size, sizeof site_size);
    uint8_t *key = allocate(1, start + callee->row->key_size);
    memcpy(key, &site_size, sizeof site_size);
    if (site != NULL)
        memcpy(key + sizeof site_size, site->row->key, site_size);
    memcpy(key + start, callee->row->key, callee->row->key_size);
    uint64_t *costs = sdbi_table_row(edges, key, start + callee->row->key_size)->columns;
    free(key);
    return (struct costs *)costs;
}

static struct call read_call(const sdbi_row *row)
{
    const uint64_t *site_size = row->key;
    const size_t start = sizeof *site_size + roundup(*site_size, sizeof *site_size);
    struct call call = {.site = *site_size > 0 ? places_read(&(sdbi_row){.key = site_size + 1,
                                                                         .key_size = *site_size})
                                               : no_caller,
                        places_read(&(sdbi_row){.key = (const uint8_t *)row->key + start,
                                                .key_size = row->key_size - start})};
    struct costs *costs = allocate(1, costs_bytes());
    const struct costs *own = (const struct costs *)row->columns;
    costs->calls = own->calls;
    for (size_t i = 0; i < calls_settings.columns; i++)
        costs->columns[i] = own->columns[calls_swap_column(i)];
    call.site.counts = costs->columns;
    return call;
}

/* `columns` are those of a struct costs. */
static uint64_t count_calls(const uint64_t *columns)
{
    return columns[-1];
}

/* The format has no way to quote its separator. */
static void append_frame(UT_string *text, const struct node *function)
{
    const size_t start = utstring_len(text);
    const char *name = places_read(function->row).function;
    append_bytes(text, name, strlen(name));
    for (char *each = make_one_field(utstring_body(text) + start); *each != '\0'; each++)
        *each = (char)(*each == ';' ? ',' : *each);
}

static void add_stacks(const struct paths *paths)
{
    uint32_t *chain = allocate(paths->depth_limit, sizeof *chain);
    UT_string text;
    utstring_init(&text);
    for (uint32_t i = 0; i < paths->count; i++) {
        const struct path *path = &paths->list[i];
        if (path->cost == 0)
            continue;
        for (uint32_t at = i, depth = path->depth; depth-- > 0; at = paths->list[at].parent)
            chain[depth] = at;
        utstring_clear(&text);
        for (uint32_t depth = 0; depth < path->depth; depth++) {
            append_bytes(&text, ";", depth > 0);
            append_frame(&text, paths->list[chain[depth]].function);
        }
        *sdbi_table_row(stacks, utstring_body(&text), utstring_len(&text))->columns += path->cost;
    }
    utstring_done(&text);
    free(chain);
}

static int compare_calls(const void *left, const void *right)
{
    const struct call *a = left, *b = right;
    const int order = places_compare(&a->site, &b->site);
    return order != 0 ? order : places_compare(&a->callee, &b->callee);
}

void calls_finish(void)
{
    add_stacks(history_finish());
    inclusive = sdbi_total_table(calls_settings.columns + 1, SDBI_SUM);
    calls = allocate(count_rows(edges), sizeof *calls);
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(edges, row)) != NULL;) {
        const struct call call = calls[call_count++] = read_call(row);
        struct costs *sums = (struct costs *)places_find_row(inclusive, &call.callee)->columns;
        sums->calls += count_calls(call.site.counts);
        for (size_t i = 0; i < calls_settings.columns; i++)
            sums->columns[i] += call.site.counts[i];
    }
}

static void report_costs(sdbi_report *out, const uint64_t *costs, const struct event *events,
                         size_t event_count)
{
    for (size_t i = 0; i < event_count; i++)
        sdbi_report_count(out, events[i].name, costs[events[i].column]);
}

void calls_report_function(sdbi_report *out, const struct place *function,
                           const struct event *events, size_t event_count)
{
    if (strcmp(function->image, JIT_IMAGE) == 0) /* no slice has known it by this name */
        return;
    const uint64_t *costs = places_find_row(inclusive, function)->columns + 1;
    sdbi_report_group(out, "inclusive");
    report_costs(out, costs, events, event_count);
    sdbi_report_close(out);
    sdbi_report_count(out, "calls", count_calls(costs));
}

/* The calls on the way to `main` hold nearly all costs, and tell nothing. */
static void mark_way_to_main(void)
{
    const struct place *reached = NULL;
    for (struct call *call = calls; call < calls + call_count;) {
        const bool is_next = reached != NULL ? places_compare_functions(&call->callee, reached) == 0
                                             : strcmp(call->callee.function, "main") == 0;
        if (!is_next || call->leads_to_main || count_calls(call->site.counts) > 1) {
            call++;
            continue;
        }
        call->leads_to_main = true;
        reached = &call->site;
        call = calls;
    }
}

static int compare_ranks(const void *left, const void *right, void *ranking)
{
    const struct call *a = left, *b = right;
    int order = a->leads_to_main - b->leads_to_main;
    order = order != 0 ? order
                       : compare_numbers(places_sum_events(&b->site, ranking),
                                         places_sum_events(&a->site, ranking));
    return order != 0 ? order : compare_calls(a, b);
}

static int compare_keys(const void *left, const void *right)
{
    return strcmp((*(const sdbi_row *const *)left)->key, (*(const sdbi_row *const *)right)->key);
}

static void write_folded(FILE *file)
{
    const sdbi_row **rows = allocate(count_rows(stacks), sizeof(const sdbi_row *));
    size_t count = 0;
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(stacks, row)) != NULL;)
        rows[count++] = row;
    qsort(rows, count, sizeof(const sdbi_row *), compare_keys);
    for (size_t i = 0; i < count; i++)
        fprintf(file, "%s %" PRIu64 "\n", (const char *)rows[i]->key, *rows[i]->columns);
    free(rows);
}

void calls_report(sdbi_report *out, const struct event *events, size_t event_count,
                  struct ranking ranking)
{
    qsort(calls, call_count, sizeof *calls, compare_calls);
    mark_way_to_main();
    qsort_r(calls, call_count, sizeof *calls, compare_ranks, &ranking);
    sdbi_report_list(out, "calls", CALLS_SHOWN);
    for (const struct call *call = calls; call < calls + call_count; call++) {
        sdbi_report_group(out, NULL);
        sdbi_report_count(out, "calls", count_calls(call->site.counts));
        report_costs(out, call->site.counts, events, event_count);
        sdbi_report_text(out, "caller", call->site.function);
        sdbi_report_text(out, "callee", call->callee.function);
        sdbi_report_integer(out, "line", call->site.line);
        sdbi_report_text(out, "file", call->site.file);
        sdbi_report_text(out, "caller_image", call->site.image);
        sdbi_report_text(out, "callee_image", call->callee.image);
        sdbi_report_close(out);
    }
    sdbi_report_close(out);
    FILE *file = folded_file != NULL ? sdbi_report_file(out, folded_file) : NULL;
    if (file != NULL)
        write_folded(file);
}

/* Readers take the cost after `calls=0` for the caller's own, so a call that began earlier is one.
 */
void calls_write(FILE *stream, const struct event *events, size_t event_count)
{
    qsort(calls, call_count, sizeof *calls, compare_calls);
    for (const struct call *call = calls; call < calls + call_count; call++) {
        places_write_names(stream, FORMAT_CALLGRIND, &call->site,
                           call > calls ? &call[-1].site : NULL);
        places_write_text(stream, "cob=", call->callee.image, "\n");
        if (strcmp(call->callee.home, call->site.file) != 0)
            places_write_text(stream, "cfi=", call->callee.home, "\n");
        places_write_text(stream, "cfn=", call->callee.function, "\n");
        fprintf(stream, "calls=%" PRIu64 " 0\n%u", MAX(count_calls(call->site.counts), 1),
                call->site.line);
        for (size_t i = 0; i < event_count; i++)
            fprintf(stream, " %" PRIu64, call->site.counts[events[i].column]);
        fputc('\n', stream);
    }
}
