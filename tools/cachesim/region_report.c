#include "region_report.h"

#include "events.h"

enum {
    REGIONS_SHOWN = 30,
};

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

void region_report_estimates(sdbi_report *out, const struct config *config, sdbi_table *regions)
{
    for (enum part part = 0; part < GEOMETRY_COUNT; part++) {
        char name[32];
        snprintf(name, sizeof name, "%s_weighted_mpki", config_options[part].name);
        if (config->levels[part] != NULL)
            sdbi_report_real(out, name, find_weighted_mpki(config->levels[part], regions));
    }
}

void region_report_list(sdbi_report *out, const struct config *config, sdbi_table *regions)
{
    sdbi_report_list(out, "regions", REGIONS_SHOWN);
    for (size_t region = 0; region < sdbi_region_count(); region++) {
        const uint64_t *sums = sums_of(regions, region);
        sdbi_report_group(out, NULL);
        sdbi_report_count(out, "start", sdbi_region_at(region).start);
        sdbi_report_real(out, "weight", sdbi_region_at(region).weight);
        events_report(out, config, sums);
        events_report_mpkis(out, config, sums);
        sdbi_report_close(out);
    }
    sdbi_report_close(out);
}
