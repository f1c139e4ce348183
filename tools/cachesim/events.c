#include "events.h"

enum {
    ACCESSES = -1,
};

/* Cachegrind's nine come first, in its order. */
static const struct event_rule {
    const char *name;
    int part;
    sdbi_cache_kind kind;
} rules[] = {
    {"Ir", ACCESSES, SDBI_CACHE_FETCH},    {"I1mr", PART_I1, SDBI_CACHE_FETCH},
    {"ILmr", PART_LL, SDBI_CACHE_FETCH},   {"Dr", ACCESSES, SDBI_CACHE_READ},
    {"D1mr", PART_D1, SDBI_CACHE_READ},    {"DLmr", PART_LL, SDBI_CACHE_READ},
    {"Dw", ACCESSES, SDBI_CACHE_WRITE},    {"D1mw", PART_D1, SDBI_CACHE_WRITE},
    {"DLmw", PART_LL, SDBI_CACHE_WRITE},   {"I2mr", PART_L2, SDBI_CACHE_FETCH},
    {"D2mr", PART_L2, SDBI_CACHE_READ},    {"D2mw", PART_L2, SDBI_CACHE_WRITE},
    {"ITmr", PART_ITLB, SDBI_CACHE_FETCH}, {"DTmr", PART_DTLB, SDBI_CACHE_READ},
    {"DTmw", PART_DTLB, SDBI_CACHE_WRITE}, {"ISmr", PART_STLB, SDBI_CACHE_FETCH},
    {"DSmr", PART_STLB, SDBI_CACHE_READ},  {"DSmw", PART_STLB, SDBI_CACHE_WRITE},
};

/* With -cores, these follow. */
static const struct coherence_rule {
    const char *name;
    enum part part;
    enum coherence_event event;
} coherence_rules[] = {
    {"invalidations", PART_D1, INVALIDATIONS},
    {"coherence_misses", PART_D1, COHERENCE_MISSES},
    {"L2_invalidations", PART_L2, INVALIDATIONS},
    {"L2_coherence_misses", PART_L2, COHERENCE_MISSES},
};

/* Those that the detailed model counts come next. */
static const char *const traffic_names[TRAFFIC_EVENTS] = {
    [FILLS + TIER_I1] = "I1_fills",
    [FILLS + TIER_D1] = "D1_fills",
    [FILLS + TIER_L2] = "L2_fills",
    [FILLS + TIER_LL] = "LL_fills",
    [WRITE_BACKS + TIER_D1] = "D1_writebacks",
    [WRITE_BACKS + TIER_L2] = "L2_writebacks",
    [WRITE_BACKS + TIER_LL] = "LL_writebacks",
    [MEMORY_READS] = "memory_reads",
    [MEMORY_WRITES] = "memory_writes",
    [BACK_INVALIDATIONS] = "back_invalidations",
    [L2_PREFETCHES] = "L2_prefetches",
    [SOFTWARE_PREFETCHES] = "software_prefetches",
    [NON_TEMPORAL_STORES] = "non_temporal_stores",
};

#define RULE_COUNT (sizeof rules / sizeof *rules)
#define COHERENCE_RULE_COUNT (sizeof coherence_rules / sizeof *coherence_rules)

static struct event added[EVENTS_MAX - RULE_COUNT - COHERENCE_RULE_COUNT - TRAFFIC_EVENTS];
static size_t added_count;

static struct event make_event(const char *name, size_t number, size_t column)
{
    struct event event = {.column = column};
    snprintf(event.name, sizeof event.name, number > 1 ? "%sC%zu" : "%s", name, number);
    return event;
}

size_t events_add(struct hierarchy *h, const char *name)
{
    added[added_count] = make_event(name, 1, hierarchy_columns(h));
    h->extra_columns++;
    return added[added_count++].column;
}

size_t events_list(struct event *events, const struct config *config, size_t number,
                   enum detail detail)
{
    size_t count = 0;
    for (const struct event_rule *rule = rules; rule < rules + RULE_COUNT; rule++) {
        if (rule->part == ACCESSES && detail >= ALL_EVENTS)
            events[count++] = make_event(rule->name, number, rule->kind);
        else if (rule->part != ACCESSES && config->levels[rule->part] != NULL)
            events[count++] = make_event(rule->name, number,
                                         level_column(config->levels[rule->part], rule->kind));
    }
    for (size_t i = 0; i < COHERENCE_RULE_COUNT && detail >= OF_CONFIGURATION; i++) {
        const struct coherence_rule *rule = &coherence_rules[i];
        const struct level *level = config->levels[rule->part];
        if (level != NULL && level->coherence_column != 0)
            events[count++] = make_event(rule->name, number, level->coherence_column + rule->event);
    }
    for (size_t i = 0; i < TRAFFIC_EVENTS && detail >= OF_CONFIGURATION; i++) {
        if (config->design != NULL && config->design->columns[i] != 0)
            events[count++] = make_event(traffic_names[i], number, config->design->columns[i]);
    }
    for (size_t i = 0; i < added_count && detail >= ALL_EVENTS; i++)
        events[count++] = added[i];
    return count;
}

void events_report(sdbi_report *out, const struct config *config, const uint64_t *counts)
{
    struct event events[EVENTS_MAX];
    size_t count = events_list(events, config, 1, ALL_EVENTS);
    for (size_t i = 0; i < count; i++)
        sdbi_report_count(out, events[i].name, counts[events[i].column]);
}

uint64_t events_count_misses(const struct level *level, const uint64_t *sums)
{
    uint64_t misses = 0;
    for (unsigned kind = 0; kind < KINDS; kind++)
        misses += sums[level_column(level, kind)];
    return misses;
}

double events_find_mpki(const struct level *level, const uint64_t *sums)
{
    uint64_t instructions = sums[SDBI_CACHE_FETCH];
    return instructions > 0
               ? 1000.0 * (double)events_count_misses(level, sums) / (double)instructions
               : 0;
}

void events_report_mpkis(sdbi_report *out, const struct config *config, const uint64_t *sums)
{
    for (enum part part = 0; part < GEOMETRY_COUNT; part++) {
        char name[32];
        snprintf(name, sizeof name, "%s_mpki", config_options[part].name);
        if (config->levels[part] != NULL)
            sdbi_report_real(out, name, events_find_mpki(config->levels[part], sums));
    }
}
