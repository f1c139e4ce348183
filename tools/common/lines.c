#include "lines.h"

#include "allocate.h"

struct place_list lines_list(const sdbi_report *out, const sdbi_table *table)
{
    return sdbi_report_has_page(out) ? places_by_line(table) : (struct place_list){0};
}

static size_t find_first(struct place_list lines, const struct place *function)
{
    size_t low = 0;
    for (size_t high = lines.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (places_compare_functions(&lines.items[middle], function) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void lines_report(sdbi_report *out, struct place_list lines, const struct place *function,
                  const struct event *events, size_t event_count)
{
    uint64_t *shares = allocate(event_count, sizeof *shares);
    for (size_t at = find_first(lines, function);
         at < lines.count && places_compare_functions(&lines.items[at], function) == 0; at++) {
        const struct place *line = &lines.items[at];
        for (size_t i = 0; i < event_count; i++)
            shares[i] = line->counts[events[i].column];
        sdbi_report_line(out, (sdbi_source){line->file, line->line, 0}, shares, event_count);
    }
    free(shares);
}
