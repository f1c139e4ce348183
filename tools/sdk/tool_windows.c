#include "tools/sdk/tool_windows.h"

#include "tools/base/invariant.h"
#include "tools/sdk/tool.h"

#include <sys/param.h>

static struct windows *windows;
static sdbi_part in_hand = {.end_region = 1, .is_counted = true};

void tool_windows_init(struct windows *given)
{
    if (given == NULL)
        sdbi_refuse("there is no memory for the regions");
    windows = given;
}

const struct windows *tool_windows(void)
{
    return windows;
}

void tool_windows_set_part(sdbi_part part)
{
    INVARIANT(part.first_region <= part.end_region && part.end_region <= windows->region_count);
    in_hand = part;
}

sdbi_part sdbi_this_part(void)
{
    return in_hand;
}

void sdbi_need_positions(void)
{
    tool_require_setup("sdbi_need_positions");
    windows->needs.positions = true;
}

bool sdbi_has_windows(void)
{
    return windows != NULL && (windows->is_sample || windows_have_mark(windows, MARK_START) ||
                               windows_have_mark(windows, MARK_STOP) ||
                               windows->regions[0].start != 0 || windows->regions[0].end != NO_END);
}

bool sdbi_is_debugged(void)
{
    return windows != NULL && windows->is_debugged;
}

bool sdbi_is_careful(void)
{
    return windows != NULL && windows->is_careful;
}

bool sdbi_is_attached(void)
{
    return windows != NULL && windows->is_attached;
}

const char *sdbi_kept_variables(void)
{
    return windows != NULL ? windows_find_variables(windows) : NULL;
}

void sdbi_need_regions(void)
{
    tool_require_setup("sdbi_need_regions");
    windows->needs.regions = true;
}

void sdbi_prefer_serial(void)
{
    tool_require_setup("sdbi_prefer_serial");
    windows->needs.prefers_serial = true;
}

uint64_t sdbi_suggest_warmup(uint64_t instructions)
{
    tool_require_setup("sdbi_suggest_warmup");
    if (windows->tool_may_choose_warmup)
        windows->warmup = MIN(instructions, INT64_MAX);
    return windows->warmup;
}

void sdbi_need_intervals(uint64_t length)
{
    tool_require_setup("sdbi_need_intervals");
    if (length == 0 || length > INT64_MAX)
        tool_misuse("an interval has from 1 to 2^63 - 1 instructions");
    if (windows->is_sample)
        sdbi_refuse("this tool needs whole intervals, which -sample would cut: leave that out");
    windows->needs.interval = length;
}

size_t sdbi_region_count(void)
{
    return windows->is_from_file ? windows->region_count : 0;
}

sdbi_region sdbi_region_at(size_t number)
{
    if (number >= sdbi_region_count())
        tool_misuse("there is no region %zu", number);
    const struct window_region *region = &windows->regions[number];
    return (sdbi_region){region->start, region->end - region->start, region->weight};
}
