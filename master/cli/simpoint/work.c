/* What bbv's map tells of an interval beyond its blocks: how often a `rep` has repeated, and with
 * -reuse, how many misses caches of several sizes would have. Each becomes one more dimension. */
#include "master/cli/simpoint/vectors.h"

#include <math.h>

#define REPETITIONS_LINE "# rep "
#define MISSES_LINE "# reuse "

/* The code's spread, where misses count as a share of their mean. With less, the regions estimate
 * the instruction cache badly; with more, the last level. */
#define SPREAD_OF_CODE 2.0

/* Where the code hardly varies, its noise must not pass for phases. */
#define LEAST_SPREAD 0.01

struct work {
    uint64_t interval;
    uint64_t repetitions, misses[CACHE_SIZES];
};

void work_take_comment(struct block_map *map, const struct text_file *file, char *comment)
{
    const bool has_misses = g_str_has_prefix(comment, MISSES_LINE);
    if (!has_misses && !g_str_has_prefix(comment, REPETITIONS_LINE))
        return;
    struct work work = {0};
    uint64_t *counts = has_misses ? work.misses : &work.repetitions;
    const int count = has_misses ? CACHE_SIZES : 1;
    char *text = comment + strlen(has_misses ? MISSES_LINE : REPETITIONS_LINE);
    bool is_whole = vectors_take_number(&text, 10, &work.interval);
    for (int i = 0; i < count && is_whole; i++)
        is_whole = vectors_take_blanks(&text) && vectors_take_number(&text, 10, &counts[i]);
    if (!is_whole)
        text_file_refuse(file, "an interval's number and %d count%s should come here", count,
                         count > 1 ? "s" : "");
    if (map->work == NULL)
        map->work = g_array_new(FALSE, FALSE, sizeof work);
    g_array_append_val(map->work, work);
    map->has_misses |= has_misses;
}

static double *point_of(const struct vectors *vectors, size_t interval)
{
    return &g_array_index(vectors->points, double, interval * vectors->dimensions);
}

static double length_of(const struct vectors *vectors, size_t interval)
{
    return g_array_index(vectors->intervals, struct window_region, interval).weight;
}

/* Over all instructions. */
static double find_moment(const struct vectors *vectors, size_t dimension, double origin,
                          double power)
{
    double sum = 0, length = 0;
    for (size_t i = 0; i < vectors->intervals->len; i++) {
        sum += length_of(vectors, i) * pow(point_of(vectors, i)[dimension] - origin, power);
        length += length_of(vectors, i);
    }
    return sum / length;
}

/* Makes `unit` 1. */
static void rescale(struct vectors *vectors, size_t dimension, double unit)
{
    for (size_t i = 0; i < vectors->intervals->len && unit > 0; i++)
        point_of(vectors, i)[dimension] /= unit;
}

/* A rare burst of misses then lies as far out as it matters to the whole run's rate. */
static void balance(struct vectors *vectors, size_t first_of_misses)
{
    double variance = 0;
    for (size_t i = 0; i < first_of_misses; i++)
        variance += find_moment(vectors, i, find_moment(vectors, i, 0, 1), 2);
    for (size_t i = 0; i < first_of_misses; i++)
        rescale(vectors, i, fmax(sqrt(variance), LEAST_SPREAD) / SPREAD_OF_CODE);
    for (size_t i = first_of_misses; i < vectors->dimensions; i++)
        rescale(vectors, i, find_moment(vectors, i, 0, 1) * sqrt(CACHE_SIZES));
}

size_t work_count_dimensions(const struct block_map *map)
{
    return (map->work != NULL) + (map->has_misses ? CACHE_SIZES : 0);
}

void work_add(struct vectors *vectors, const struct block_map *map)
{
    if (map->work == NULL)
        return;
    const size_t projected = vectors->dimensions - work_count_dimensions(map);
    /* A repetition weighs what an instruction of one more block would. The logarithm keeps a huge
     * `rep` from hiding all other differences. */
    const double row_length = sqrt((double)projected / 3);
    GARRAY_FOREACH (const struct work, work, map->work) {
        if (work->interval >= vectors->intervals->len)
            continue; /* the user may have cut the vectors short */
        double *own = point_of(vectors, work->interval) + projected;
        const double length = length_of(vectors, work->interval);
        *own++ += row_length * log1p((double)work->repetitions / length);
        for (size_t i = 0; i < CACHE_SIZES && map->has_misses; i++)
            own[i] += (double)work->misses[i] / length;
    }
    if (map->has_misses)
        balance(vectors, projected + 1);
}
