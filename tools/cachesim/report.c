#include "report.h"

#include "../common/allocate.h"
#include "../common/calls/calls.h"
#include "../common/lines.h"
#include "addon.h"
#include "events.h"
#include "region_report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LOWER_BOUND "threads took turns, so invalidations and coherence misses are a lower bound"

enum {
    FUNCTIONS_SHOWN = 10,
};

static void report_choices(sdbi_report *out, const struct configs *configs,
                           const struct config *config)
{
    if (configs->is_like_host)
        sdbi_report_text(out, "like", "host");
    for (enum part part = 0; part < GEOMETRY_COUNT; part++) {
        sdbi_cache_geometry geometry = config->geometries[part];
        char text[64];
        snprintf(text, sizeof text, "%" PRIu64 ",%u,%u",
                 geometry.sets * geometry.ways * (part < PART_ITLB ? geometry.line_bytes : 1),
                 geometry.ways, geometry.line_bytes);
        if (config->levels[part] != NULL)
            sdbi_report_text(out, config_options[part].name, text);
    }
    for (enum part part = PART_L2_POLICY; part < PART_COUNT; part++) {
        const bool lacks_level = part <= PART_L2_PREFETCHER && config->levels[PART_L2] == NULL;
        const char *choice = lacks_level ? NULL : config->choices[part];
        if (((const sdbi_list *)config_options[part].variable)->count > 0)
            sdbi_report_text(out, config_options[part].name, choice != NULL ? choice : "none");
    }
    if (!configs->has_plugins)
        return;
    const char *prefetcher = config->choices[PART_PREFETCHER];
    sdbi_report_text(out, "policy", config->choices[PART_POLICY]);
    sdbi_report_text(out, "prefetcher", prefetcher != NULL ? prefetcher : "none");
}

void report_plot(const struct config *config, const uint64_t *sums)
{
    sdbi_plot_instructions(sums[SDBI_CACHE_FETCH]);
    for (enum part part = 0; part < GEOMETRY_COUNT && sums[SDBI_CACHE_FETCH] > 0; part++) {
        char name[64];
        snprintf(name, sizeof name, "%s misses in 1,000 instructions", config_options[part].name);
        if (config->levels[part] != NULL)
            sdbi_plot(name, 1000.0 * (double)events_count_misses(config->levels[part], sums),
                      (double)sums[SDBI_CACHE_FETCH]);
    }
}

static void report_config(sdbi_report *out, const struct configs *configs,
                          const struct config *config, const struct total *total,
                          const uint64_t *sums, sdbi_table *regions)
{
    report_choices(out, configs, config);
    events_report(out, config, sums);
    events_report_mpkis(out, config, sums);
    if (sdbi_region_count() > 0)
        region_report_estimates(out, configs, config, regions);
    const struct plugged_cache *plugged = config->levels[PART_LL]->plugged;
    if (configs->has_plugins)
        sdbi_report_count(out, "prefetches", total->prefetches[config - configs->list]);
    if (plugged != NULL && !total->is_of_processes)
        plugged_report(plugged, out);
    if (configs->detailed != NULL && !total->is_of_processes)
        detailed_report(configs->detailed, (size_t)(config - configs->list), out);
}

static void report_cores(sdbi_report *out, const struct configs *configs,
                         const struct config *config, const uint64_t *sums, sdbi_table *cores)
{
    if (configs->cores == 0)
        return;
    sdbi_report_list(out, "cores", CORES_MAX);
    for (size_t core = 0; core < configs->cores; core++) {
        sdbi_report_group(out, NULL);
        sdbi_report_integer(out, "core", core);
        events_report(out, config, cores != NULL ? sums_of(cores, core) : sums);
        sdbi_report_close(out);
    }
    sdbi_report_close(out);
}

static void report_note(sdbi_report *out, const struct configs *configs, const struct total *total)
{
    if (total->has_threads && configs->cores == 0)
        sdbi_report_text(out, "note",
                         "all threads shared one core's caches; -cores N gives N cores their own");
    else if (total->has_threads && configs->cores > 1)
        sdbi_report_text(out, "note", LOWER_BOUND);
}

static void report_functions(sdbi_report *out, const struct config *config,
                             struct place_list functions, const sdbi_table *places)
{
    struct place_list lines = lines_list(out, places);
    struct event misses[EVENTS_MAX], events[EVENTS_MAX];
    const size_t miss_count = events_list(misses, config, 1, MISSES),
                 event_count = events_list(events, config, 1, ALL_EVENTS);
    places_rank(functions, misses, miss_count);
    if (calls_are_wanted())
        calls_finish();
    sdbi_report_list(out, "functions", FUNCTIONS_SHOWN);
    for (size_t i = 0; i < functions.count; i++) {
        sdbi_report_group(out, NULL);
        events_report(out, config, functions.items[i].counts);
        lines_report(out, lines, &functions.items[i], events, event_count);
        sdbi_report_text(out, "function", functions.items[i].function);
        sdbi_report_text(out, "image", functions.items[i].image);
        if (calls_are_wanted())
            calls_report_function(out, &functions.items[i], events, event_count);
        sdbi_report_close(out);
    }
    sdbi_report_close(out);
    free(lines.items);
    if (calls_are_wanted())
        calls_report(out, events, event_count, (struct ranking){misses, miss_count});
}

static void write_description(FILE *file, const struct config *config, size_t number)
{
    fprintf(file, number > 1 ? "desc: Configuration C%zu:" : "desc: Configuration:", number);
    for (enum part part = 0; part < PART_COUNT; part++) {
        const char *choice = config->choices[part];
        if (choice != NULL)
            fprintf(file, " -%s %.*s", config_options[part].name, (int)strcspn(choice, "\r\n"),
                    choice);
    }
    fputc('\n', file);
}

static void write_file(FILE *file, const char *quality, const struct configs *configs,
                       const sdbi_table *counts)
{
    struct event *events = allocate(configs->count * EVENTS_MAX, sizeof *events);
    size_t event_count = 0;
    if (calls_are_wanted())
        places_write_callgrind_head(file);
    for (size_t i = 0; i < configs->count; i++) {
        write_description(file, &configs->list[i], i + 1);
        event_count += events_list(events + event_count, &configs->list[i], i + 1,
                                   i > 0 ? OF_CONFIGURATION : ALL_EVENTS);
    }
    if (configs->cores > 0)
        fprintf(file, "desc: Cores: %zu%s\n", configs->cores,
                configs->cores > 1 ? "; " LOWER_BOUND : "");
    fprintf(file, "desc: Result: %s\n", quality);
    if (calls_are_wanted())
        places_write(file, FORMAT_CALLGRIND, counts, events, event_count, calls_write);
    else
        places_write(file, FORMAT_CACHEGRIND, counts, events, event_count, NULL);
    free(events);
}

void report_write(sdbi_report *out, const struct configs *configs, const struct total *total,
                  struct totals tables)
{
    struct place_list functions = places_by_function(tables.places, tables.columns);
    uint64_t *sums = places_sum(functions, tables.columns);
    report_config(out, configs, configs->list, total, sums, tables.regions);
    report_cores(out, configs, configs->list, sums, tables.cores);
    sdbi_report_list(out, "configurations", configs->count > 1 ? configs->count : 0);
    for (size_t i = 0; i < configs->count; i++) {
        sdbi_report_group(out, NULL);
        report_config(out, configs, &configs->list[i], total, sums, tables.regions);
        sdbi_report_close(out);
    }
    sdbi_report_close(out);
    if (sdbi_region_count() > 0)
        region_report_list(out, configs->list, tables.regions);
    report_functions(out, configs->list, functions, tables.places);
    ADDONS_CALL(report, out);
    report_note(out, configs, total);
    free(sums);
    free(functions.items);

    FILE *file = sdbi_report_output(out);
    if (file != NULL)
        write_file(file, sdbi_report_quality(out), configs, tables.places);
}
