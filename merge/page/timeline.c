#include "merge/page/timeline.h"

#include <glib.h>
#include <math.h>

/* In the drawing's own units. */
enum {
    WIDTH = 1200,
    LEFT = 80,
    RIGHT = 24,
    TOP = 8,
    AXIS_HEIGHT = 40,
    ROW_HEIGHT = 22,
    TICKS = 8,
    MASTER_ROWS = 8,
};

/* Neighbours narrower than this are drawn as one, so that the page stays small. */
#define NARROWEST 2.0

struct span {
    double start, end;
    const char *kind;
    size_t first, last; /* slices */
};

static double to_x(double seconds, double end)
{
    return LEFT + (WIDTH - LEFT - RIGHT) * seconds / end;
}

/* 1, 2 or 5 times a power of ten. */
static double find_step(double range, int most_steps)
{
    double least = range / most_steps, power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static void begin_drawing(FILE *page, int height, double end)
{
    fprintf(page, "<svg viewBox='0 0 %d %d' role='img' aria-label='timeline'>\n", WIDTH,
            TOP + height + AXIS_HEIGHT);
    double step = find_step(end, TICKS);
    for (int tick = 0; tick * step <= end; tick++)
        fprintf(
            page,
            "<path class='grid' d='M%.1f %dv%d'/><text class='middle' x='%.1f' y='%d'>%g</text>\n",
            to_x(tick * step, end), TOP, height + 4, to_x(tick * step, end), TOP + height + 18,
            tick * step);
    fprintf(page, "<text class='middle' x='%d' y='%d'>seconds since the start</text>\n",
            (LEFT + WIDTH - RIGHT) / 2, TOP + height + AXIS_HEIGHT - 4);
}

static void add_span(GPtrArray *rows, size_t row, struct span span, double end)
{
    while (rows->len <= row)
        g_ptr_array_add(rows, g_array_new(FALSE, FALSE, sizeof(struct span)));
    GArray *spans = rows->pdata[row];
    struct span *last = spans->len > 0 ? &g_array_index(spans, struct span, spans->len - 1) : NULL;
    if (last != NULL && last->kind == span.kind && span.start >= last->start &&
        to_x(span.end, end) - to_x(last->start, end) < 2 * NARROWEST) {
        last->end = fmax(last->end, span.end);
        last->last = span.last;
    } else {
        g_array_append_val(spans, span);
    }
}

static void add_run(GPtrArray *lanes, const json_t *run, const char *kind, size_t slice, double end)
{
    if (run != NULL && member_number(run, "lane") >= 0)
        add_span(lanes, (size_t)member_number(run, "lane"),
                 (struct span){member_number(run, "start"), member_number(run, "end"), kind, slice,
                               slice},
                 end);
}

/* Processes that run side by side get rows of their own, while those last. */
static void add_interval(GPtrArray *rows, double *ends, const json_t *slice, size_t index,
                         double end)
{
    static const char *const kinds[] = {"native", "skipped"};
    struct span span = {member_number(slice, "master_start"), member_number(slice, "master_end"),
                        kinds[member_is_true(slice, "skipped")], index, index};
    size_t row = 0;
    while (row + 1 < MASTER_ROWS && ends[row] > span.start)
        row++;
    ends[row] = span.end;
    add_span(rows, row, span, end);
}

static void draw_row(FILE *page, const GArray *spans, double y, double height, double end)
{
    for (size_t i = 0; i < spans->len; i++) {
        const struct span *span = &g_array_index(spans, struct span, i);
        double x = to_x(span->start, end);
        fprintf(page,
                "<rect class='%s' x='%.1f' y='%.1f' width='%.1f' height='%.1f'><title>slice %zu",
                span->kind, x, y + height / 10, fmax(to_x(span->end, end) - x - 0.7, 0.7),
                height * 0.8, span->first);
        if (span->last != span->first)
            fprintf(page, " to %zu", span->last);
        fprintf(page, ", %s: %.3f to %.3f s</title></rect>\n", span->kind, span->start, span->end);
    }
}

void timeline_draw(FILE *page, const json_t *stats)
{
    static const char counting[] = "counting", analysis[] = "analysis", failed[] = "failed";
    double end = fmax(member_number(stats, "wall_s"), 1e-3), ends[MASTER_ROWS] = {0};
    GPtrArray *masters = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    GPtrArray *lanes = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    size_t index;
    const json_t *slice;
    json_array_foreach (json_object_get(stats, "timeline"), index, slice) {
        add_interval(masters, ends, slice, index, end);
        add_run(lanes, json_object_get(slice, "counting"), counting, index, end);
        add_run(lanes, slice, member_is_true(slice, "lost") ? failed : analysis, index, end);
    }
    size_t lanes_to_a_label = 1 + lanes->len / 24;
    double lane_height = (double)ROW_HEIGHT / (double)lanes_to_a_label;
    double lanes_top = TOP + masters->len * ROW_HEIGHT;
    begin_drawing(page, (int)ceil(lanes_top - TOP + lanes->len * lane_height), end);
    fprintf(page, "<text class='end' x='%d' y='%d'>master</text>\n", LEFT - 8, TOP + 15);
    for (size_t row = 0; row < masters->len; row++)
        draw_row(page, masters->pdata[row], (double)(TOP + row * ROW_HEIGHT), ROW_HEIGHT, end);
    for (size_t lane = 0; lane < lanes->len; lane++) {
        double y = lanes_top + (double)lane * lane_height;
        if (lane % lanes_to_a_label == 0)
            fprintf(page, "<text class='end' x='%d' y='%.1f'>lane %zu</text>\n", LEFT - 8, y + 15,
                    lane);
        draw_row(page, lanes->pdata[lane], y, lane_height, end);
    }
    fputs("</svg>\n", page);
    g_ptr_array_unref(masters);
    g_ptr_array_unref(lanes);
}
