#include "configs.h"

#include "designs.h"
#include "model/cores.h"
#include "model/host.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define DEFAULT_L1 "32768,8,64"
#define DEFAULT_LL "8388608,16,64"
#define DEFAULT_ITLB "128,8,4096"
#define DEFAULT_DTLB "64,4,4096"
#define CACHE_FORM "SIZE,WAYS,LINE"
#define TLB_FORM "ENTRIES,WAYS,PAGE"

enum {
    SMALLEST_LINE = 16, /* so that an instruction lies in at most two */
    LARGEST_LINE = 1 << 30,
    MOST_LINES = 1 << 25,
    MOST_PRIVATE_LINES = 1 << 24, /* of all cores and configurations */
};

static sdbi_list given[OPTION_COUNT];

#define OPTION(part, name, form, help) [part] = {name, SDBI_OPTION_LIST, &given[part], form, help}

const sdbi_option config_options[OPTION_COUNT + 1] = {
    OPTION(PART_I1, "I1", CACHE_FORM, "the instruction cache (default: " DEFAULT_L1 ")"),
    OPTION(PART_D1, "D1", CACHE_FORM, "the data cache (default: " DEFAULT_L1 ")"),
    OPTION(PART_L2, "L2", CACHE_FORM, "a cache between those and the last level (default: none)"),
    OPTION(PART_LL, "LL", CACHE_FORM, "the last level (default: " DEFAULT_LL ")"),
    OPTION(PART_ITLB, "ITLB", TLB_FORM, "the instruction TLB (with another TLB: " DEFAULT_ITLB ")"),
    OPTION(PART_DTLB, "DTLB", TLB_FORM, "the data TLB (with another TLB: " DEFAULT_DTLB ")"),
    OPTION(PART_STLB, "STLB", TLB_FORM, "a TLB behind both (default: none)"),
    OPTION(PART_POLICY, "policy", "NAME[:ARG]",
           "the last level's: lru (default), fifo, plru, srrip or a plug-in's path"),
    OPTION(PART_PREFETCHER, "prefetcher", "NAME[:ARG]",
           "the last level's: none (default), next-line, stride or a plug-in's path"),
    OPTION(PART_L2_POLICY, "L2-policy", "NAME[:ARG]", "as -policy, for the L2"),
    OPTION(PART_L2_PREFETCHER, "L2-prefetcher", "NAME[:ARG]", "as -prefetcher, for the L2"),
    OPTION(PART_INCLUSION, "inclusion", "NAME",
           "the last level's: non-inclusive (default), inclusive or exclusive"),
    OPTION(PART_SOFTWARE_PREFETCH, "software-prefetch", "yes|no",
           "simulate prefetch instructions (default: no)"),
    OPTION(PART_NON_TEMPORAL, "non-temporal", "yes|no",
           "let non-temporal stores bypass the caches (default: no)"),
    OPTION(OPTION_WRITE_BACKS, "write-backs", "yes|no",
           "count write-backs, fills and memory traffic (default: no)"),
    OPTION(OPTION_CORES, "cores", "N",
           "give N cores their own caches and TLBs, above one last level"),
    OPTION(OPTION_LIKE, "like", "host", "take the caches that are not given from this machine"),
};

static bool is_tlb(enum part part)
{
    return part >= PART_ITLB && part <= PART_STLB;
}

/* Returns 0 unless a number, perhaps with K, M or G, and then `end` come next. */
static uint64_t read_field(const char **text, char end)
{
    static const char units[] = "KMG";
    if (!isdigit((unsigned char)**text))
        return 0;
    char *rest;
    uint64_t number = strtoull(*text, &rest, 10);
    const char *unit = *rest != '\0' ? strchr(units, toupper((unsigned char)*rest)) : NULL;
    if (unit != NULL) {
        number = MIN(number, UINT32_MAX) << 10 * (unit - units + 1);
        rest++;
    }
    if (*rest != end)
        return 0;
    *text = rest + (end != '\0');
    return number;
}

static sdbi_cache_geometry read_geometry(enum part part, const char *text)
{
    const char *name = config_options[part].name, *unit = is_tlb(part) ? "page" : "line";
    const char *rest = text;
    uint64_t size = read_field(&rest, ','), ways = read_field(&rest, ',');
    uint64_t line_bytes = read_field(&rest, '\0');
    if (size == 0 || ways == 0 || line_bytes == 0)
        sdbi_refuse("-%s takes %s, three numbers above 0 such as %s, not '%s'", name,
                    config_options[part].value_name, is_tlb(part) ? DEFAULT_DTLB : DEFAULT_L1,
                    text);
    if (!is_power_of_two(line_bytes) || line_bytes < SMALLEST_LINE || line_bytes > LARGEST_LINE)
        sdbi_refuse("-%s %s: the %s size must be a power of two from %d to 1G", name, text, unit,
                    SMALLEST_LINE);
    uint64_t lines = is_tlb(part) ? size : size / line_bytes;
    if (lines > MOST_LINES)
        sdbi_refuse("-%s %s: that is more than the limit of %d %ss", name, text, MOST_LINES, unit);
    if (lines < ways || lines % ways != 0 || (!is_tlb(part) && size % line_bytes != 0))
        sdbi_refuse("-%s %s: the size is not a whole number of sets, each with %" PRIu64 " ways",
                    name, text, ways);
    return (sdbi_cache_geometry){lines / ways, (uint32_t)ways, (uint32_t)line_bytes};
}

static const char *choose(enum part part, size_t index)
{
    static const char *const defaults[PART_COUNT] = {
        [PART_I1] = DEFAULT_L1,     [PART_D1] = DEFAULT_L1,     [PART_LL] = DEFAULT_LL,
        [PART_ITLB] = DEFAULT_ITLB, [PART_DTLB] = DEFAULT_DTLB, [PART_POLICY] = "lru"};
    if (given[part].count > 0) {
        const char *choice = given[part].items[index];
        const bool may_be_absent =
            defaults[part] == NULL && (part < PART_L2_POLICY || part == PART_L2_PREFETCHER);
        return may_be_absent && strcmp(choice, "none") == 0 ? NULL : choice;
    }
    bool has_tlbs = given[PART_ITLB].count + given[PART_DTLB].count + given[PART_STLB].count > 0;
    return is_tlb(part) && !has_tlbs ? NULL : defaults[part];
}

/* The last option's value changes fastest. */
static struct config make_config(size_t number)
{
    struct config config = {0};
    for (enum part part = PART_COUNT; part-- > 0;) {
        size_t choices = MAX(given[part].count, 1);
        config.choices[part] = choose(part, number % choices);
        number /= choices;
        if (part < GEOMETRY_COUNT && config.choices[part] != NULL)
            config.geometries[part] = read_geometry(part, config.choices[part]);
    }
    return config;
}

/* As in Cachegrind, an access is cut to the smallest line, and so lies in at most two. */
static unsigned find_size_limit(const struct config *config, enum part first, enum part last)
{
    unsigned limit = ACCESS_MAX_BYTES;
    for (enum part part = first; part <= last; part++) {
        if (config->choices[part] != NULL)
            limit = MIN(limit, config->geometries[part].line_bytes);
    }
    return limit;
}

/* An earlier configuration whose parts from `first` to `through` see and do the same; or NULL. */
static const struct config *find_twin(const struct configs *configs, const struct config *config,
                                      enum part first, enum part through, enum part last)
{
    size_t size = (through - first + 1) * sizeof *config->geometries;
    for (const struct config *other = configs->list; other < config; other++) {
        if (memcmp(&other->geometries[first], &config->geometries[first], size) == 0 &&
            find_size_limit(other, first, last) == find_size_limit(config, first, last) &&
            (through != PART_LL || other->levels[PART_LL]->plugged == NULL))
            return other;
    }
    return NULL;
}

static struct plugged_cache *plug(const struct config *config, enum part part)
{
    const struct plugin_names names = config_last_plugins(config);
    return part == PART_LL && needs_plugins(names) ? plugged_create(config->geometries[part], names)
                                                   : NULL;
}

/* The parts are an instruction side, a data side, and then the levels behind both. */
static void build_tree(const struct configs *configs, struct config *config, struct hierarchy *h,
                       enum part first, enum part last)
{
    struct level **levels = config->levels;
    const struct config *twin = find_twin(configs, config, first, first + 1, last);
    for (enum part part = first; part <= first + 1; part++)
        levels[part] = twin != NULL ? twin->levels[part]
                                    : hierarchy_add_level(h, config->geometries[part], NULL);
    if (twin == NULL)
        h->trees[h->tree_count++] =
            (struct tree){{levels[first], levels[first + 1]}, find_size_limit(config, first, last)};

    struct level *above[2] = {levels[first], levels[first + 1]};
    for (enum part part = first + 2; part <= last; part++) {
        if (config->choices[part] == NULL)
            continue;
        struct plugged_cache *plugged = plug(config, part);
        twin = plugged == NULL ? find_twin(configs, config, first, part, last) : NULL;
        levels[part] = twin != NULL ? twin->levels[part]
                                    : hierarchy_add_level(h, config->geometries[part], plugged);
        for (size_t i = 0; twin == NULL && i < 2 && above[i] != NULL; i++)
            above[i]->below[above[i]->below_count++] = levels[part];
        above[0] = levels[part];
        above[1] = NULL;
    }
}

/* The detailed model has the lines, so its levels are only for their columns. */
static void name_levels(struct config *config, struct hierarchy *h)
{
    for (enum part part = PART_I1; part <= PART_LL; part++) {
        if (config->choices[part] != NULL)
            config->levels[part] = hierarchy_add_empty_level(h, config->geometries[part]);
    }
}

static size_t read_cores(void)
{
    const sdbi_list *list = &given[OPTION_CORES];
    if (list->count == 0)
        return 0;
    if (list->count > 1)
        sdbi_refuse("-cores cannot be repeated; record the program, and replay it for each number");
    const char *rest = list->items[0];
    const uint64_t cores = read_field(&rest, '\0');
    if (cores == 0 || cores > CORES_MAX)
        sdbi_refuse("-cores takes a number from 1 to %d, not '%s'", CORES_MAX, list->items[0]);
    return cores;
}

/* The options become those that spell the host out. Parts store these, so that `merge` refuses to
 * take one host's for another's, and can be told the same caches anywhere. */
static bool expand_like(void)
{
    static struct host_caches host;
    sdbi_list *like = &given[OPTION_LIKE];
    if (like->count == 0)
        return false;
    if (like->count > 1 || strcmp(like->items[0], "host") != 0)
        sdbi_refuse("-like takes the word host, once");
    like->count = 0;
    host = host_read_caches(HOST_CPUS);
    static const char *items[] = {
        [PART_I1] = host.i1, [PART_D1] = host.d1, [PART_L2] = host.l2, [PART_LL] = host.last};
    for (enum part part = PART_I1; part <= PART_LL; part++) {
        if (given[part].count == 0 && *items[part] == '\0')
            sdbi_refuse("-like host: " HOST_CPUS
                        " does not describe this machine's %s; give -%s too",
                        config_options[part].name, config_options[part].name);
        if (given[part].count == 0)
            given[part] = (sdbi_list){1, &items[part]};
    }
    return true;
}

/* Lanes and the merge each ask the host, which may have lost a CPU in between. */
static uint64_t digest_geometries(const struct configs *configs)
{
    uint64_t digest = 0;
    for (size_t i = 0; i < configs->count; i++) {
        for (enum part part = PART_I1; part <= PART_LL; part++) {
            const sdbi_cache_geometry *each = &configs->list[i].geometries[part];
            const uint64_t numbers[] = {each->sets, each->ways, each->line_bytes};
            for (size_t j = 0; j < sizeof numbers / sizeof *numbers; j++)
                digest = (digest + numbers[j]) * 0x9e3779b97f4a7c15;
        }
    }
    return digest;
}

/* I1 and D1 count their coherence events together. */
static void add_coherence(const struct config *config, struct hierarchy *h)
{
    for (enum part part = PART_I1; part <= PART_L2; part++) {
        struct level *level = config->levels[part];
        if (level == NULL || level->coherence_column != 0)
            continue;
        h->coherence_columns += part == PART_D1 ? 0 : COHERENCE_EVENTS;
        level->coherence_column = hierarchy_columns(h) - COHERENCE_EVENTS;
        if (has_several_cores(h) && level->tags != NULL)
            cores_make_coherent(h, level, find_size_limit(config, PART_I1, PART_LL));
    }
}

/* One core needs only the columns. */
static void add_cores(const struct configs *configs, struct hierarchy *h)
{
    uint64_t lines = 0;
    for (const struct config *config = configs->list; config < configs->list + configs->count;
         config++) {
        add_coherence(config, h);
        for (enum part part = 0; part < GEOMETRY_COUNT && has_several_cores(h); part++) {
            struct level *level = config->levels[part];
            if (level == NULL || part == PART_LL || is_private(level))
                continue;
            lines += h->core_count * level->sets * level->ways;
            if (lines > MOST_PRIVATE_LINES)
                sdbi_refuse(
                    "-cores %zu: the cores' own caches and TLBs have more than the limit of %d "
                    "lines and pages in all",
                    h->core_count, MOST_PRIVATE_LINES);
            if (level->tags != NULL)
                cores_make_private(h, level);
        }
    }
}

void configs_build(struct configs *configs, struct hierarchy *h)
{
    _Static_assert(CONFIGS_MAX * GEOMETRY_COUNT <= LEVELS_MAX, "none need be shared");
    configs->is_like_host = expand_like();
    configs->count = 1;
    for (enum part part = 0; part < PART_COUNT; part++) {
        configs->count *= MAX(given[part].count, 1);
        if (configs->count > CONFIGS_MAX)
            sdbi_refuse("the repeated options make more than %d combinations; split the study",
                        CONFIGS_MAX);
    }
    for (size_t number = 0; number < configs->count; number++)
        configs->list[number] = make_config(number);
    const bool is_detailed = designs_find_need(configs) != NULL;
    for (struct config *config = configs->list; config < configs->list + configs->count; config++) {
        if (is_detailed)
            name_levels(config, h);
        else
            build_tree(configs, config, h, PART_I1, PART_LL);
        configs->has_plugins |= needs_plugins(config_last_plugins(config));
        if (config->choices[PART_ITLB] != NULL)
            build_tree(configs, config, h, PART_ITLB, PART_STLB);
    }
    h->digest = digest_geometries(configs);
    h->logs_digest = configs->is_like_host;
    h->core_count = configs->cores = read_cores();
    if (configs->cores > 0)
        add_cores(configs, h);
    if (is_detailed)
        designs_build(configs, h);
}
