#include "merge/page/series.h"

#include <glib.h>
#include <math.h>

enum {
    STEPS_ACROSS = 400, /* narrower slices are drawn together, so that the page stays small */
};

#define SHORTEST_S 1e-6

/* One slice, or several in a row. */
struct step {
    size_t first_slice, last_slice;
    double seconds, instructions;
};

static struct plot_point read_point(struct output_text points, size_t at)
{
    struct plot_point point;
    memcpy(&point, points.bytes + at, sizeof point);
    return point;
}

/* A step for each of the process's slices. Under -sp 0 the tool sees them as one. */
static GArray *list_slices(const struct report_tree *tree, const json_t *stats, size_t process)
{
    GArray *slices = g_array_new(FALSE, TRUE, sizeof(struct step));
    size_t index;
    const json_t *entry;
    json_array_foreach (json_object_get(stats, "timeline"), index, entry) {
        if ((size_t)member_number(entry, "process") != process)
            continue;
        if (slices->len == 0 || !member_is_true(stats, "serial"))
            g_array_append_vals(slices, &(struct step){slices->len, slices->len, 0, 0}, 1);
        g_array_index(slices, struct step, slices->len - 1).seconds +=
            fmax(member_number(entry, "native_s"), SHORTEST_S);
    }
    for (size_t at = 0; at < tree->instructions.size; at += sizeof(struct plot_point)) {
        struct plot_point point = read_point(tree->instructions, at);
        if (point.slice < slices->len)
            g_array_index(slices, struct step, point.slice).instructions = point.amount;
    }
    return slices;
}

static void extend(struct step *step, const struct step *next)
{
    step->last_slice = next->last_slice;
    step->seconds += next->seconds;
    step->instructions += next->instructions;
}

/* No joined step is wide on either axis. */
static GArray *join_slices(const GArray *slices)
{
    const struct step *all = (const struct step *)slices->data;
    struct step whole = {0};
    for (size_t i = 0; i < slices->len; i++)
        extend(&whole, &all[i]);
    GArray *steps = g_array_new(FALSE, FALSE, sizeof(struct step));
    for (size_t i = 0; i < slices->len;) {
        struct step step = all[i++];
        while (i < slices->len && (step.seconds + all[i].seconds) * STEPS_ACROSS <= whole.seconds &&
               (step.instructions + all[i].instructions) * STEPS_ACROSS <= whole.instructions)
            extend(&step, &all[i++]);
        g_array_append_val(steps, step);
    }
    return steps;
}

/* One for each step; null where the tool has plotted nothing. */
static json_t *list_values(struct output_text points, const GArray *slices, const GArray *steps)
{
    json_t *values = json_array();
    for (size_t i = 0, at = 0; i < steps->len; i++) {
        double amount = 0, base = 0;
        for (struct plot_point point;
             at < points.size && (point = read_point(points, at)).slice <=
                                     g_array_index(steps, struct step, i).last_slice;
             at += sizeof point) {
            amount += point.amount;
            base += point.base != 0 ? point.base
                                    : g_array_index(slices, struct step, point.slice).seconds;
        }
        json_array_append_new(
            values, base != 0 && isfinite(amount / base) ? json_real(amount / base) : json_null());
    }
    return values;
}

json_t *series_describe(const struct report_tree *tree, const json_t *stats, size_t process)
{
    g_autoptr(GArray) slices = list_slices(tree, stats, process);
    g_autoptr(GArray) steps = join_slices(slices);
    json_t *step_list = json_array(), *series = json_array();
    for (size_t i = 0; i < steps->len; i++) {
        const struct step *step = &g_array_index(steps, struct step, i);
        json_array_append_new(step_list,
                              json_pack("{sI sI sf sf}", "first", (json_int_t)step->first_slice,
                                        "last", (json_int_t)step->last_slice, "seconds",
                                        step->seconds, "instructions", step->instructions));
    }
    for (const struct plot_text *plot = tree->plots; plot < tree->plots + tree->plot_count;
         plot++) {
        g_autofree char *name = g_utf8_make_valid(plot->name, -1);
        json_array_append_new(series, json_pack("{ss so}", "name", name, "values",
                                                list_values(plot->points, slices, steps)));
    }
    return json_pack("{so so}", "steps", step_list, "series", series);
}
