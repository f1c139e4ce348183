/* The events of a configuration: their names, their columns, and the rates made of them. */
#ifndef CACHESIM_EVENTS_H
#define CACHESIM_EVENTS_H

#include "../common/places.h"
#include "configs.h"

enum {
    EVENTS_MAX = 64,
};

/* Which events: each choice includes those before it. */
enum detail {
    MISSES,
    OF_CONFIGURATION, /* all that depend on it */
    ALL_EVENTS,
};

/* For an add-on's `setup`: a new event, which all configurations share. Returns its column. */
size_t events_add(struct hierarchy *h, const char *name);

/* Returns how many. From the second configuration on, `number` goes after each name. */
size_t events_list(struct event *events, const struct config *config, size_t number,
                   enum detail detail);

void events_report(sdbi_report *out, const struct config *config, const uint64_t *counts);

uint64_t events_count_misses(const struct level *level, const uint64_t *sums);
double events_find_mpki(const struct level *level, const uint64_t *sums);
void events_report_mpkis(sdbi_report *out, const struct config *config, const uint64_t *sums);

/* The columns of a table that has numbers for keys. */
static inline const uint64_t *sums_of(sdbi_table *table, size_t number)
{
    return sdbi_table_row(table, &number, sizeof number)->columns;
}

#endif
