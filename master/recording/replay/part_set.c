#include "master/recording/replay/parts.h"

#include "master/os/host.h"
#include "merge/contract/results.h"

#include <inttypes.h>

#define REFUSE(...) FATAL("cannot merge: " __VA_ARGS__)

static uint64_t find_end(const struct part *part)
{
    return part->first + part->slices->len;
}

static bool have_same_windows(const struct analysis *a, const struct analysis *b)
{
    json_auto_t *first = json_object(), *second = json_object();
    field_windows(fields_to_write(first), "windows", &(struct windows *){a->windows});
    field_windows(fields_to_write(second), "windows", &(struct windows *){b->windows});
    return json_equal(first, second) && a->sample_ppm == b->sample_ppm;
}

/* How it differs, to go between the two names; or NULL. */
static const char *find_difference(const struct part *part, const struct part *other)
{
    if (part->execution.id != other->execution.id)
        return "is from another recording than";
    if (part->total != other->total ||
        !json_equal(part->execution.records, other->execution.records))
        return "was made when the recording had another length than for";
    return have_same_windows(&part->analysis, &other->analysis)
               ? NULL
               : "has other windows or another -sample than";
}

/* One that most of them agree with, if there is such, so that the odd one is named. */
static const struct named_part *find_commonest(const struct named_part *parts, size_t count)
{
    const struct named_part *candidate = parts;
    for (size_t i = 0, lead = 0; i < count; i++) {
        candidate = lead == 0 ? &parts[i] : candidate;
        lead = find_difference(parts[i].part, candidate->part) == NULL ? lead + 1 : lead - 1;
    }
    return candidate;
}

static int compare_firsts(const void *a, const void *b)
{
    const struct named_part *left = a, *right = b;
    return compare_first_members(&left->part->first, &right->part->first);
}

static void check_coverage(const struct named_part *parts, size_t count)
{
    if (parts[0].part->first > 0)
        REFUSE("the part with slices 0-%" PRIu64 " is missing, before '%s'",
               parts[0].part->first - 1, parts[0].path);
    for (size_t i = 0; i < count; i++) {
        uint64_t end = find_end(parts[i].part);
        uint64_t next = i + 1 < count ? parts[i + 1].part->first : parts[i].part->total;
        if (next > end)
            REFUSE("the part with slices %" PRIu64 "-%" PRIu64 " is missing, after '%s'", end,
                   next - 1, parts[i].path);
        if (next < end)
            REFUSE("slices %" PRIu64 "-%" PRIu64 " are given twice, in '%s' and in '%s'", next,
                   MIN(end, find_end(parts[i + 1].part)) - 1, parts[i].path, parts[i + 1].path);
    }
}

/* The merge would wait for ever for a slice that is not there. */
static void check_numbering(const struct named_part *parts, size_t count)
{
    const struct part_slice *last = NULL;
    for (size_t i = 0; i < count; i++) {
        GARRAY_FOREACH (const struct part_slice, slice, parts[i].part->slices) {
            bool goes_on = last != NULL && last->entry.process == slice->entry.process;
            bool is_taken_in = last != NULL && last->last_index > last->index;
            if (slice->index != (goes_on ? last->index + 1 : 0) ||
                slice->entry.joined != is_taken_in ||
                (is_taken_in && (!goes_on || slice->last_index != last->last_index)) ||
                (last != NULL && slice->entry.process < last->entry.process))
                REFUSE("'%s' is damaged: its slices are out of order", parts[i].path);
            last = slice;
        }
    }
}

GArray *part_set_open(char *const *paths)
{
    GArray *set = g_array_new(FALSE, FALSE, sizeof(struct named_part));
    for (; *paths != NULL; paths++) {
        GError *error = NULL;
        struct named_part named = {*paths, part_open(*paths, &error)};
        if (named.part == NULL)
            FATAL("cannot merge '%s': %s", *paths, error->message);
        g_array_append_val(set, named);
    }
    const struct named_part *parts = (const struct named_part *)set->data;
    const struct named_part *commonest = find_commonest(parts, set->len);
    for (size_t i = 0; i < set->len; i++) {
        const char *difference = find_difference(parts[i].part, commonest->part);
        if (difference != NULL)
            REFUSE("'%s' %s '%s'", parts[i].path, difference, commonest->path);
    }
    g_array_sort(set, compare_firsts);
    check_coverage(parts, set->len);
    check_numbering(parts, set->len);
    return set;
}

/* Whether `own` is an option that is not given, and that the part's build did not have yet. */
static bool is_unused_addition(const char *own, const char *made)
{
    const size_t name_end = strcspn(own, " =");
    return (g_str_has_suffix(own, " " SETTING_NOT_GIVEN) || strcmp(own + name_end, "=no") == 0) &&
           (made == NULL || strncmp(own, made, name_end + 1) != 0);
}

static void check_settings(const struct named_part *named, char *const *own)
{
    char *const *made = named->part->analysis.settings;
    for (; *own != NULL && (g_strcmp0(*made, *own) == 0 || is_unused_addition(*own, *made)); own++)
        made += g_strcmp0(*made, *own) == 0;
    if (*made != NULL || *own != NULL)
        REFUSE(
            "'%s' was made with %s, and this has %s; give replay and merge the same tool options",
            named->path, *made != NULL ? *made : "no more", *own != NULL ? *own : "no more");
}

/* An upgrade replaces the bundled tools, so they go on reading what earlier ones have stored. */
bool part_set_check_tool(const GArray *parts, const struct analysis *own)
{
    const struct named_part *first = &g_array_index(parts, struct named_part, 0);
    GARRAY_FOREACH (const struct named_part, named, parts) {
        const struct analysis *made = &named->part->analysis;
        if (strcmp(made->tool_name, own->tool_name) != 0)
            REFUSE("'%s' was made by %s, not by %s", named->path, made->tool_name, own->tool_name);
        if ((own->is_outside_tool || made->is_outside_tool) &&
            strcmp(made->tool_checksum, own->tool_checksum) != 0)
            REFUSE("'%s' was made by another build of %s", named->path, own->tool_name);
        if (strcmp(made->tool_checksum, first->part->analysis.tool_checksum) != 0)
            REFUSE("'%s' was made by another build of %s than '%s'", named->path, own->tool_name,
                   first->path);
        check_settings(named, own->settings);
    }
    return strcmp(first->part->analysis.tool_checksum, own->tool_checksum) == 0;
}
