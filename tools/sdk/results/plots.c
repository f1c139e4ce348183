#include "tools/sdk/results/plots.h"

#include "tools/sdk/results/result.h"
#include "tools/sdk/tool.h"

#include <math.h>

struct plot plots[PLOTS_MAX];
UT_array plotted_instructions = {.icd.sz = sizeof(struct plot_point)};

static void add_point(UT_array *points, double amount, double base)
{
    struct plot_point *last = utarray_back(points);
    if (last != NULL && last->slice == sdbi_slice_number()) {
        last->amount += amount;
        last->base += base;
    } else {
        utarray_push_back(points, &((struct plot_point){sdbi_slice_number(), amount, base}));
    }
}

void sdbi_plot(const char *name, double amount, double base)
{
    if (!result_is_being_reduced() || name == NULL)
        tool_misuse("sdbi_plot is for `reduce`, and needs a name");
    struct plot *plot = plots;
    while (plot < plots + PLOTS_MAX && plot->name != NULL && strcmp(plot->name, name) != 0)
        plot++;
    if (plot == plots + PLOTS_MAX || !isfinite(amount) || !isfinite(base))
        return;
    if (plot->name == NULL)
        *plot = (struct plot){strdup(name), {.icd.sz = sizeof(struct plot_point)}};
    add_point(&plot->points, amount, base);
}

void sdbi_plot_instructions(uint64_t count)
{
    if (!result_is_being_reduced())
        tool_misuse("sdbi_plot_instructions is for `reduce`");
    add_point(&plotted_instructions, (double)count, 0);
}
