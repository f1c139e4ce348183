#include "region_report.h"

#include "events.h"

#include <sys/param.h>

#define ESTIMATE "the weighted figures estimate the whole run; only the regions' own are exact"

enum {
    REGIONS_SHOWN = 30,
    /* This many instructions fill a cache once at 0.12 misses in 1,000. */
    WARMUP_PER_LINE = 8192,
};

static uint64_t warmup;

/* How many lines the last level has gained: a row a region, and a column a configuration. */
static sdbi_table *growth;

static uint64_t count_lines(const struct config *config, enum part part)
{
    const sdbi_cache_geometry *geometry = &config->geometries[part];
    return config->levels[part] != NULL ? geometry->sets * geometry->ways : 0;
}

void region_report_setup(const struct configs *configs)
{
    uint64_t lines = 0;
    for (const struct config *each = configs->list; each < configs->list + configs->count; each++) {
        for (enum part part = 0; part < GEOMETRY_COUNT; part++)
            lines = MAX(lines, count_lines(each, part));
    }
    sdbi_need_regions();
    warmup = sdbi_suggest_warmup(lines * WARMUP_PER_LINE);
    if (sdbi_region_count() > 0)
        growth = sdbi_total_table(configs->count, SDBI_SUM);
}

static uint64_t count_lines_held(const struct configs *configs, size_t number)
{
    const struct config *config = &configs->list[number];
    const struct plugged_cache *plugged =
        config->design != NULL
            ? machine_cache(
                  configs->detailed->machines[config->design - configs->detailed->designs], 0,
                  TIER_LL)
            : config->levels[PART_LL]->plugged;
    const uint64_t *tags = plugged != NULL ? plugged->store.tags : config->levels[PART_LL]->tags;
    uint64_t held = 0;
    for (uint64_t i = count_lines(config, PART_LL); i-- > 0;)
        held += tags[i] != 0;
    return held;
}

/* A miss in a set that is not yet full leaves the cache with one more line, so the simulation
 * need not count those. */
void region_report_end_part(const struct configs *configs)
{
    static uint64_t held_before[CONFIGS_MAX];
    const sdbi_part part = sdbi_this_part();
    for (size_t i = 0; i < configs->count && sdbi_region_count() > 0; i++) {
        const uint64_t held = count_lines_held(configs, i);
        if (part.is_counted)
            sdbi_table_row(growth, &part.first_region, sizeof part.first_region)->columns[i] +=
                held - held_before[i];
        held_before[i] = held;
    }
}

/* An exclusive cache may also lose lines. */
static uint64_t count_cold_misses(size_t region, size_t config)
{
    return (uint64_t)MAX((int64_t)sums_of(growth, region)[config], 0);
}

/* A process that has not reached them all gets the mean of those that it has. */
static double find_weighted_mpki(const struct level *level, sdbi_table *regions)
{
    double sum = 0, weights = 0;
    for (size_t region = 0; region < sdbi_region_count(); region++) {
        const uint64_t *sums = sums_of(regions, region);
        double weight = sums[SDBI_CACHE_FETCH] > 0 ? sdbi_region_at(region).weight : 0;
        sum += weight * events_find_mpki(level, sums);
        weights += weight;
    }
    return weights > 0 ? sum / weights : 0;
}

void region_report_estimates(sdbi_report *out, const struct configs *configs,
                             const struct config *config, sdbi_table *regions)
{
    uint64_t cold = 0;
    for (size_t region = 0; region < sdbi_region_count(); region++)
        cold += count_cold_misses(region, (size_t)(config - configs->list));
    sdbi_report_count(out, "LL_cold_misses", cold);
    sdbi_report_text(out, "weighted_result", "estimate");
    for (enum part part = 0; part < GEOMETRY_COUNT; part++) {
        char name[32];
        snprintf(name, sizeof name, "%s_weighted_mpki", config_options[part].name);
        if (config->levels[part] != NULL)
            sdbi_report_real(out, name, find_weighted_mpki(config->levels[part], regions));
    }
}

void region_report_list(sdbi_report *out, const struct config *config, sdbi_table *regions)
{
    sdbi_report_text(out, "estimate", ESTIMATE);
    sdbi_report_integer(out, "warmup", warmup);
    sdbi_report_list(out, "regions", REGIONS_SHOWN);
    for (size_t region = 0; region < sdbi_region_count(); region++) {
        const uint64_t *sums = sums_of(regions, region);
        sdbi_report_group(out, NULL);
        sdbi_report_count(out, "start", sdbi_region_at(region).start);
        sdbi_report_real(out, "weight", sdbi_region_at(region).weight);
        events_report(out, config, sums);
        events_report_mpkis(out, config, sums);
        sdbi_report_count(out, "LL_cold_misses", count_cold_misses(region, 0));
        sdbi_report_close(out);
    }
    sdbi_report_close(out);
}
