/* Breakpoints and watchpoints. A block ends before the first kind and after any access that might
 * touch the second, so that the program stops with all its registers true. */
#include "slice/plan/marks.h"
#include "slice/replay/base/variants.h"
#include "slice/replay/debug/debug_replay.h"
#include "slice/replay/windows/window_cursor.h"
#include "tools/sdk/tool.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    LINE_BYTES = 64,
    FILTER_LINES = 1 << 16,
    /* gdb removes its breakpoints at every stop, and translating anew is slow. So stale breakpoints
     * stay in the code for this many stops, and stale watching for runs this short. */
    NEEDLESS_STOPS_TOLERATED = 10000,
    SHORT_SPAN = 100000,
};

struct watch {
    struct debug_point point;
    uint8_t *known;       /* the watched bytes as last seen, for POINT_WRITE */
    struct range touched; /* since it was last looked at */
};

static UT_array breakpoints = {.icd.sz = sizeof(guest_addr)};
static UT_array watches = {.icd.sz = sizeof(struct watch)};
static struct watched_accesses instrumented;
static uint64_t needless_stops;
static bool is_any_touched, has_marks;

/* Whether an access that starts in a line with this hash may reach a watchpoint. */
static uint8_t filter[FILTER_LINES];

static uint8_t is_near(guest_addr address)
{
    return filter[address / LINE_BYTES % FILTER_LINES];
}

/* This calls nothing, so it is a cheap test for accesses that are near a watchpoint. */
static bool overlaps_any(guest_addr address, uint64_t size)
{
    UT_FOREACH (const struct watch, watch, &watches) {
        if (ranges_overlap(watch->point.range, (struct range){address, address + size}))
            return true;
    }
    return false;
}

static void touch(struct watch *watch, struct range range)
{
    struct range *touched = &watch->touched;
    range.start = MAX(range.start, watch->point.range.start);
    range.end = MIN(range.end, watch->point.range.end);
    touched->start = range_bytes(*touched) > 0 ? MIN(touched->start, range.start) : range.start;
    touched->end = MAX(touched->end, range.end);
    is_any_touched = true;
}

static void note_access(guest_addr address, uint64_t size, uint64_t reads, uint64_t writes)
{
    UT_FOREACH (struct watch, watch, &watches) {
        uint64_t kind = watch->point.kind;
        if (ranges_overlap(watch->point.range, (struct range){address, address + size}) &&
            (kind == POINT_ACCESS || (kind == POINT_READ ? reads : writes)))
            touch(watch, (struct range){address, address + size});
    }
    if (is_any_touched)
        window_cursor_stop_at(0);
}

static void instrument(sdbi_insn *insn)
{
    for (size_t i = 0; i < sdbi_insn_memory_count(insn); i++) {
        sdbi_memory memory = sdbi_insn_memory(insn, i);
        if (!(memory.reads && instrumented.reads) && !(memory.writes && instrumented.writes))
            continue;
        sdbi_point point = sdbi_on_access(insn, i);
        if (memory.size > 0 && memory.size <= LINE_BYTES)
            point = SDBI_IF(point, is_near, sdbi_address(i));
        point = SDBI_IF(point, overlaps_any, sdbi_address(i), sdbi_size(i));
        SDBI_CALL(point, note_access, sdbi_address(i), sdbi_size(i), sdbi_constant(memory.reads),
                  sdbi_constant(memory.writes));
    }
}

const struct sdbi_tool breakpoints_tool = {.instrument_insn = instrument};

static void translate_anew(void)
{
    needless_stops = 0;
    has_marks = utarray_len(&breakpoints) > 0 || instrumented.reads || instrumented.writes;
    marks_set_breakpoints(&breakpoints, instrumented);
    sdbi_reinstrument();
    jit_start_afresh(variants_jit());
}

static void set_filter(struct range range, uint8_t value)
{
    uint64_t first = range.start / LINE_BYTES - 1;
    uint64_t count = MIN((range.end - 1) / LINE_BYTES - first + 1, FILTER_LINES);
    for (uint64_t i = 0; i < count; i++)
        filter[(first + i) % FILTER_LINES] = value;
}

static void add_watch(struct debug_point point)
{
    struct watch watch = {.point = point};
    if (point.kind == POINT_WRITE) {
        watch.known = tool_allocate(range_bytes(point.range));
        sdbi_read(point.range.start, watch.known, range_bytes(point.range));
    }
    set_filter(point.range, 1);
    utarray_push_back(&watches, &watch);
}

static void clear(void)
{
    UT_FOREACH (struct watch, watch, &watches) {
        set_filter(watch->point.range, 0);
        free(watch->known);
    }
    utarray_clear(&watches);
    utarray_clear(&breakpoints);
    is_any_touched = false;
}

void breakpoints_list(const struct debug_point *list, size_t count)
{
    clear();
    for (const struct debug_point *point = list; point < list + count; point++) {
        if (point->kind == POINT_BREAK)
            utarray_push_back(&breakpoints, &point->range.start);
        else
            add_watch(*point);
    }
}

void breakpoints_translate(uint64_t span)
{
    struct watched_accesses wanted =
        span <= SHORT_SPAN ? instrumented : (struct watched_accesses){0};
    bool is_translated = true;
    UT_FOREACH (const guest_addr, breakpoint, &breakpoints)
        is_translated &= marks_find(*breakpoint) != MARK_NONE;
    UT_FOREACH (const struct watch, watch, &watches) {
        wanted.reads |= watch->point.kind != POINT_WRITE;
        wanted.writes |= watch->point.kind != POINT_READ;
    }
    is_translated &= wanted.reads == instrumented.reads && wanted.writes == instrumented.writes;
    instrumented = wanted;
    if (!is_translated)
        translate_anew();
}

void breakpoints_set(const struct debug_point *list, size_t count, uint64_t span)
{
    breakpoints_list(list, count);
    breakpoints_translate(span);
}

void breakpoints_forget(void)
{
    clear();
    instrumented = (struct watched_accesses){0};
    if (has_marks)
        translate_anew();
}

bool breakpoints_lie_at(guest_addr pc)
{
    UT_FOREACH (const guest_addr, breakpoint, &breakpoints) {
        if (*breakpoint == pc)
            return true;
    }
    return false;
}

bool breakpoints_stop_at(guest_addr pc)
{
    const bool stops = breakpoints_lie_at(pc);
    if (!stops && ++needless_stops > NEEDLESS_STOPS_TOLERATED)
        translate_anew();
    return stops;
}

void breakpoints_note_event(void)
{
    UT_FOREACH (struct watch, watch, &watches) {
        if (watch->point.kind == POINT_WRITE)
            touch(watch, watch->point.range);
    }
}

static bool has_changed(struct watch *watch)
{
    bool differs = false;
    uint8_t now[PAGE_BYTES];
    for (guest_addr at = watch->touched.start; at < watch->touched.end; at += sizeof now) {
        size_t size = sdbi_read(at, now, MIN(sizeof now, watch->touched.end - at));
        uint8_t *known = watch->known + (at - watch->point.range.start);
        differs |= memcmp(known, now, size) != 0;
        memcpy(known, now, size);
    }
    return differs;
}

bool breakpoints_take_watch(struct debug_point *found)
{
    bool is_met = false;
    for (struct watch *watch = is_any_touched ? utarray_front(&watches) : NULL; watch != NULL;
         watch = utarray_next(&watches, watch)) {
        if (range_bytes(watch->touched) > 0 && (watch->known == NULL || has_changed(watch)) &&
            !is_met) {
            is_met = true;
            *found = (struct debug_point){watch->touched, watch->point.kind};
        }
        watch->touched = (struct range){0};
    }
    is_any_touched = false;
    return is_met;
}
