#include "designs.h"

#include "../common/allocate.h"

_Static_assert((int)PART_I1 == TIER_I1 && (int)PART_D1 == TIER_D1 && (int)PART_L2 == TIER_L2 &&
                   (int)PART_LL == TIER_LL,
               "a tier is a part");

static bool read_answer(size_t option, const char *text)
{
    if (text != NULL && strcmp(text, "yes") != 0 && strcmp(text, "no") != 0)
        sdbi_refuse("-%s takes yes or no, not '%s'", config_options[option].name, text);
    return text != NULL && strcmp(text, "yes") == 0;
}

static enum inclusion read_inclusion(const char *text)
{
    static const char *const names[] = {
        [NON_INCLUSIVE] = "non-inclusive", [INCLUSIVE] = "inclusive", [EXCLUSIVE] = "exclusive"};
    for (enum inclusion inclusion = NON_INCLUSIVE; inclusion <= EXCLUSIVE; inclusion++) {
        if (text == NULL || strcmp(text, names[inclusion]) == 0)
            return inclusion;
    }
    sdbi_refuse("-inclusion takes non-inclusive, inclusive or exclusive, not '%s'", text);
}

static bool wants_write_backs(void)
{
    const sdbi_list *list = config_options[OPTION_WRITE_BACKS].variable;
    if (list->count > 1)
        sdbi_refuse("-write-backs cannot be repeated, since it only adds events");
    return list->count > 0 && read_answer(OPTION_WRITE_BACKS, list->items[0]);
}

static struct design read_design(const struct config *config)
{
    const char *const *choices = config->choices;
    struct design design = {
        .plugins[TIER_LL] = config_last_plugins(config),
        .inclusion = read_inclusion(choices[PART_INCLUSION]),
        .has_software_prefetches =
            read_answer(PART_SOFTWARE_PREFETCH, choices[PART_SOFTWARE_PREFETCH]),
        .has_non_temporal_stores = read_answer(PART_NON_TEMPORAL, choices[PART_NON_TEMPORAL])};
    if (choices[PART_L2] != NULL)
        design.plugins[TIER_L2] =
            (struct plugin_names){"L2-", choices[PART_L2_POLICY], choices[PART_L2_PREFETCHER]};
    memcpy(design.levels, config->levels, sizeof design.levels);
    return design;
}

static void check_l2_options(const struct configs *configs)
{
    bool has_l2 = false;
    for (size_t i = 0; i < configs->count; i++)
        has_l2 |= configs->list[i].choices[PART_L2] != NULL;
    for (enum part part = PART_L2_POLICY; part <= PART_L2_PREFETCHER && !has_l2; part++) {
        for (size_t i = 0; i < configs->count; i++) {
            if (configs->list[i].choices[part] != NULL)
                sdbi_refuse("-%s needs an L2; give one, such as -L2 1M,16,64",
                            config_options[part].name);
        }
    }
}

const char *designs_find_need(const struct configs *configs)
{
    size_t option = wants_write_backs() ? OPTION_WRITE_BACKS : OPTION_COUNT;
    check_l2_options(configs);
    for (size_t i = 0; i < configs->count; i++) {
        const struct design design = read_design(&configs->list[i]);
        option = needs_policy(design.plugins[TIER_L2])        ? PART_L2_POLICY
                 : design.plugins[TIER_L2].prefetcher != NULL ? PART_L2_PREFETCHER
                 : design.inclusion != NON_INCLUSIVE          ? PART_INCLUSION
                 : design.has_software_prefetches             ? PART_SOFTWARE_PREFETCH
                 : design.has_non_temporal_stores             ? PART_NON_TEMPORAL
                                                              : option;
    }
    return config_options[option].name;
}

static void check_lines(const struct configs *configs)
{
    const uint32_t line_bytes = configs->list->geometries[PART_I1].line_bytes;
    for (const struct config *config = configs->list; config < configs->list + configs->count;
         config++) {
        for (enum part part = PART_I1; part <= PART_LL; part++) {
            if (config->choices[part] != NULL && config->geometries[part].line_bytes != line_bytes)
                sdbi_refuse(
                    "-%s needs lines of one size in all caches, but -I1 %s and -%s %s differ",
                    designs_find_need(configs), configs->list->choices[PART_I1],
                    config_options[part].name, config->choices[part]);
        }
    }
}

/* An event that one configuration has is listed in all that have its level. */
static void add_columns(struct detailed *detailed, struct hierarchy *h)
{
    bool is_wanted[TRAFFIC_EVENTS] = {false};
    for (unsigned event = 0; event <= MEMORY_WRITES; event++)
        is_wanted[event] = wants_write_backs() && event != WRITE_BACKS + TIER_I1;
    struct design *const designs = detailed->designs, *const end = designs + detailed->count;
    for (const struct design *design = designs; design < end; design++) {
        is_wanted[BACK_INVALIDATIONS] |= design->inclusion == INCLUSIVE;
        is_wanted[L2_PREFETCHES] |= design->plugins[TIER_L2].prefetcher != NULL;
        is_wanted[SOFTWARE_PREFETCHES] |= design->has_software_prefetches;
        is_wanted[NON_TEMPORAL_STORES] |= design->has_non_temporal_stores;
    }
    for (struct design *design = designs; design < end; design++) {
        for (unsigned event = 0; event < TRAFFIC_EVENTS; event++) {
            const bool is_of_l2 = event == FILLS + TIER_L2 || event == WRITE_BACKS + TIER_L2 ||
                                  event == L2_PREFETCHES;
            if (!is_wanted[event] || (is_of_l2 && design->levels[TIER_L2] == NULL))
                continue;
            design->columns[event] = hierarchy_columns(h);
            h->extra_columns++;
        }
    }
}

void designs_build(struct configs *configs, struct hierarchy *h)
{
    check_lines(configs);
    struct detailed *detailed = configs->detailed = allocate(1, sizeof *detailed);
    for (; detailed->count < configs->count; detailed->count++) {
        struct config *config = &configs->list[detailed->count];
        detailed->designs[detailed->count] = read_design(config);
        config->design = &detailed->designs[detailed->count];
    }
    add_columns(detailed, h);
    detailed_start(detailed, h);
}
