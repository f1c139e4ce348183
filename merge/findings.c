#include "merge/findings.h"

#include <glib.h>
#include <inttypes.h>
#include <math.h>
#include <utlist.h>

/* NOLINTBEGIN(misc-no-recursion): a report is at most 32 deep */

static struct finding *read_items(struct findings *findings, const char **at, const char *end)
{
    struct finding *items = NULL;
    while (*at < end) {
        struct finding_header header;
        memcpy(&header, *at, sizeof header);
        const char *name = *at + sizeof header, *text = name + header.name_size + 1;
        *at = text + header.text_size + 1;
        if (header.kind == FINDING_CLOSE)
            break;
        if (header.kind == FINDING_OUTPUT) {
            findings->outputs[header.count] = (struct output_text){text, header.text_size};
            continue;
        }
        if (header.kind == FINDING_PLOT) {
            findings->plots[findings->plot_count++] =
                (struct plot_text){name, {text, header.text_size}};
            continue;
        }
        struct finding *item = g_new0(struct finding, 1);
        item->header = header;
        item->name = g_utf8_make_valid(name, -1);
        item->text = g_utf8_make_valid(text, -1);
        if (header.kind >= FINDING_GROUP)
            item->items = read_items(findings, at, end);
        DL_APPEND(items, item);
    }
    return items;
}

struct findings findings_read(struct report_log log)
{
    struct findings findings = {0};
    const char *at = log.bytes;
    findings.items = read_items(&findings, &at, at + log.size);
    return findings;
}

static json_t *item_to_json(const struct finding *item, json_t *not_sums);

/* A name that comes again gets a number, so that nothing is lost. */
static json_t *group_to_json(const struct finding *items, json_t *not_sums)
{
    json_t *object = json_object();
    const struct finding *item;
    DL_FOREACH (items, item) {
        char *key = g_strdup(item->name);
        for (unsigned number = 2; json_object_get(object, key) != NULL; number++) {
            g_free(key);
            key = g_strdup_printf("%s (%u)", item->name, number);
        }
        json_object_set_new(object, key, item_to_json(item, not_sums));
        if (item->header.is_no_sum)
            json_object_set(not_sums, key, json_true());
        g_free(key);
    }
    return object;
}

static json_t *list_to_json(const struct finding *items, json_t *not_sums)
{
    json_t *array = json_array();
    const struct finding *item;
    DL_FOREACH (items, item)
        json_array_append_new(array, item_to_json(item, not_sums));
    return array;
}

static json_t *item_to_json(const struct finding *item, json_t *not_sums)
{
    switch (item->header.kind) {
    case FINDING_COUNT:
        return item->header.count > INT64_MAX ? json_sprintf("%" PRIu64, item->header.count)
                                              : json_integer((json_int_t)item->header.count);
    case FINDING_REAL:
        return isfinite(item->header.real) ? json_real(item->header.real) : json_null();
    case FINDING_TEXT:
        return json_string(item->text);
    case FINDING_GROUP:
        return group_to_json(item->items, not_sums);
    default:
        return list_to_json(item->items, not_sums);
    }
}

/* NOLINTEND(misc-no-recursion) */

const struct finding *findings_first_count(const struct findings *findings)
{
    const struct finding *item;
    DL_SEARCH_SCALAR(findings->items, item, header.kind, FINDING_COUNT);
    return item;
}

json_t *findings_to_json(const struct findings *findings)
{
    json_auto_t *not_sums = json_object(), *names = json_array();
    json_t *object = group_to_json(findings->items, not_sums), *unused;
    const char *name;
    json_object_foreach (not_sums, name, unused)
        json_array_append_new(names, json_string(name));
    if (json_array_size(names) > 0)
        json_object_set(object, "not_sums", names);
    return object;
}
