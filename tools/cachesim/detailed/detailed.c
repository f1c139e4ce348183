#include "detailed.h"

enum {
    LOOK_AHEAD = 8, /* entries */
};

static inline void run_step(const struct detailed *detailed, enum operation operation,
                            const struct record *record)
{
    for (size_t i = 0; i < detailed->count; i++)
        machine_step(detailed->machines[i], operation, record);
}

static void pass_step(void *context, enum operation operation, const struct record *record)
{
    const struct detailed *detailed = context;
    if (!detailed->h->is_cold) {
        run_step(detailed, operation, record);
        return;
    }
    if (operation != OP_HITS)
        prepare_to_log(detailed->h, record);
    *hierarchy_extend_log(detailed->h, 1) =
        (struct log_entry){*record, (uint16_t)operation, .kind = LOG_STEP};
}

/* What lies ahead may be part of a note, which costs only a useless prefetch. */
static size_t replay_steps(void *context, const struct log_entry *first,
                           const struct log_entry *end)
{
    const struct detailed *detailed = context;
    const struct log_entry *entry = first;
    for (; entry < end && entry->kind == LOG_STEP; entry++) {
        const bool expects = end - entry > LOOK_AHEAD && entry[LOOK_AHEAD].level != OP_HITS;
        for (size_t i = 0; expects && i < detailed->count; i++)
            machine_expect(detailed->machines[i], entry[LOOK_AHEAD].record.address);
        run_step(detailed, entry->level, &entry->record);
    }
    return (size_t)(entry - first);
}

void detailed_start(struct detailed *detailed, struct hierarchy *h)
{
    detailed->h = h;
    for (size_t i = 0; i < detailed->count; i++) {
        const struct design *design = &detailed->designs[i];
        detailed->machines[i] = machine_create(h, design);
        if (needs_plugins(design->plugins[TIER_LL]))
            design->levels[TIER_LL]->plugged = machine_cache(detailed->machines[i], 0, TIER_LL);
    }
    detailed->sieve = sieve_create(detailed->designs, detailed->count);
    detailed->sieve.pass = pass_step;
    detailed->sieve.context = h->stepper = detailed;
    h->replay_steps = replay_steps;
}

void detailed_report(const struct detailed *detailed, size_t number, sdbi_report *out)
{
    const struct machine *machine = detailed->machines[number];
    const struct plugged_cache *first = machine_cache(machine, 0, TIER_L2);
    if (first == NULL || !plugged_has_report(first))
        return;
    sdbi_report_list(out, "L2_plugins", CORES_MAX);
    for (size_t core = 0; core == 0 || core < detailed->h->core_count; core++) {
        sdbi_report_group(out, NULL);
        sdbi_report_integer(out, "core", core);
        plugged_report(machine_cache(machine, core, TIER_L2), out);
        sdbi_report_close(out);
    }
    sdbi_report_close(out);
}
