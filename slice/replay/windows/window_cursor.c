#include "slice/replay/windows/window_cursor.h"

#include "slice/plan/hooks/frames.h"
#include "slice/plan/hooks/hooks.h"
#include "slice/plan/instrument.h"
#include "slice/plan/marks.h"
#include "slice/plan/program/runtime.h"
#include "slice/replay/base/source.h"
#include "slice/replay/base/variants.h"
#include "slice/replay/windows/tool_slice.h"
#include "tools/sdk/tool_windows.h"

#include <string.h>
#include <sys/param.h>

static struct {
    const struct job *job;
    const struct windows *windows;
    struct position at; /* as of the last catch_up; a counting pass starts from 0, gate closed */
    uint64_t granted;   /* what the countdown held at that time */
    uint64_t last;      /* the position to stop at, or NO_END */
    uint64_t stop;      /* for the debugger; as window_cursor_offset, or NO_END */
    struct tally tally;
    struct window_segment segment;
    uint64_t summed_to; /* the offset from which the running checksum is taken */
} cursor;

static bool is_shown(void)
{
    return cursor.at.is_open && !cursor.at.shows_no_more && window_segment_is_shown(cursor.segment);
}

static void catch_up(void)
{
    uint64_t ran;
    if (variants_current() == VARIANT_COUNT) {
        jit_deliver_all(variants_jit());
        ran = variant_sums.instructions;
        variant_sums.instructions = 0;
        cursor.tally.before_marks = cursor.at.instructions + ran; /* the first mark ends it */
    } else {
        ran = cursor.granted - jit_countdown(variants_jit());
        cursor.granted -= ran;
    }
    cursor.at.instructions += ran;
    cursor.at.offset += cursor.at.is_open ? ran : 0;
}

static void grant(void)
{
    uint64_t to_edge = cursor.at.is_open ? cursor.segment.end - cursor.at.offset : NO_END;
    uint64_t ran = cursor.at.instructions - cursor.job->position.instructions;
    uint64_t to_stop = cursor.stop == NO_END ? NO_END : cursor.stop - MIN(cursor.stop, ran);
    cursor.granted =
        MIN(MIN(to_edge, cursor.last - cursor.at.instructions), MIN(to_stop, JIT_COUNTDOWN_MAX));
    jit_set_countdown(variants_jit(), cursor.granted);
}

static void pass_on_checksum(void)
{
    if (cursor.windows->has_checksums && window_segment_is_shown(cursor.segment)) {
        jit_deliver_all(variants_tools_jit());
        if (cursor.segment.is_counted)
            source->pass_on_sum((struct region_sum){cursor.segment.first_region,
                                                    cursor.at.offset - cursor.summed_to,
                                                    variant_sums.checksum});
    }
    variant_sums.checksum = 0;
    cursor.summed_to = cursor.at.offset;
}

static void choose_variant(void)
{
    INVARIANT(cursor.at.offset <= cursor.segment.end); /* no window's edge has been overrun */
    if (cursor.at.offset >= cursor.segment.end) {
        pass_on_checksum();
        cursor.segment = windows_find_segment(cursor.windows, cursor.at.offset);
    }
    if (!runtime.is_hidden && !is_shown()) /* while the code that they are of is still there */
        sdbi_deliver_records();
    runtime.since.has_gap |= runtime.is_hidden;
    runtime.is_hidden = !is_shown();
    variants_switch(is_shown() ? VARIANT_TOOL_COUNTDOWN : VARIANT_COUNTDOWN);
    if (is_shown())
        tool_slice_show(cursor.at, cursor.segment);
    else
        jit_forget_tags();
    grant();
}

/* The watchdog's trial must run at the speed of code with no tool, and so has no hooks. */
static bool is_trial(const struct job *job)
{
    return job->code_limit_ns != 0;
}

/* Under -sp 0 the lane sees all of the process, and needs only its parent's history. */
static void take_call_history(const struct job *job)
{
    if (job->serial && !job->has_calls)
        return;
    int err = frames_begin_slice(job->has_calls ? source->open_calls() : -1, job->serial);
    if (err)
        slice_fail(OUTCOME_CRASHED, "the calls before it cannot be read: %s", strerror(-err));
}

static void pass_on_call_log(const struct job *job)
{
    bool is_wanted =
        job->serial ? job->facts.hands_down_calls : job->steering == STEERED_NOT && !is_trial(job);
    if (!is_wanted || !hooks_need_history())
        return;
    int fd = call_log_pack(&frames.log.assumed, &frames.log.left);
    if (fd < 0)
        slice_fail(OUTCOME_CRASHED, "its calls cannot be passed on: %s", strerror(-fd));
    source->pass_on_calls(fd);
}

/* Whether a window opens just where the slice begins. */
static bool follows_gap(const struct job *job)
{
    const uint64_t offset = job->position.offset;
    return job->pass != PASS_COUNT && offset > 0 &&
           !window_segment_is_shown(windows_find_segment(cursor.windows, offset - 1));
}

void window_cursor_begin(const struct sdbi_tool *tool, const struct job *job)
{
    const struct windows *windows = tool_windows();
    cursor = (__typeof__(cursor)){
        .job = job, .windows = windows, .last = NO_END, .stop = NO_END, .segment.end = NO_END};
    enum variant first = VARIANT_COUNT;
    bool is_free = job->pass == PASS_WHOLE && job->steering == STEERED_NOT && !job->is_debugged;
    if (job->pass != PASS_COUNT) {
        cursor.at = job->position;
        cursor.summed_to = cursor.at.offset;
        cursor.segment = windows_find_segment(windows, cursor.at.offset);
        first = is_free ? VARIANT_TOOL : is_shown() ? VARIANT_TOOL_COUNTDOWN : VARIANT_COUNTDOWN;
    }
    runtime.is_hidden = !is_shown();
    if (!job->serial)
        runtime.since = (sdbi_resumption){0};
    runtime.since.has_gap |= follows_gap(job);
    runtime.since.has_new_code = true;
    if (is_trial(job))
        instrument_images_with(NULL);
    if (!job->serial)
        jit_forget_tags();
    take_call_history(job);
    images_begin_slice(job->serial || tool->reduce == NULL, tool->sees_vdso);
    variants_begin(first, job->careful);
    hooks_begin_slice();
    tool_slice_begin_job(tool, job);
    if (is_free)
        tool_slice_show(cursor.at, cursor.segment);
    else if (job->pass != PASS_COUNT)
        choose_variant();
}

void window_cursor_update(void)
{
    if (variants_current() == VARIANT_TOOL || variants_current() == VARIANT_COUNT ||
        jit_countdown(variants_jit()) > 0)
        return;
    catch_up();
    if (cursor.job->pass == PASS_COUNT)
        grant();
    else
        choose_variant();
}

/* Tier-2 code counts faster, but a countdown is quicker to read at every mark. */
void window_cursor_pass_mark(void)
{
    enum mark mark = marks_find_passed(variants_registers());
    if (mark == MARK_NONE)
        return;
    catch_up();
    cursor.tally.has_passed[mark] = true;
    cursor.at.is_open = mark == MARK_START;
    if (cursor.job->pass != PASS_COUNT) {
        choose_variant();
    } else if (variants_current() == VARIANT_COUNT) {
        variants_switch(VARIANT_COUNTDOWN);
        grant();
    }
}

uint64_t window_cursor_offset(void)
{
    catch_up();
    return cursor.at.instructions - cursor.job->position.instructions;
}

void window_cursor_stop_at(uint64_t offset)
{
    catch_up();
    cursor.stop = offset;
    grant();
}

bool window_cursor_end_by_count(void)
{
    if (cursor.job->length == NO_END)
        return false;
    catch_up();
    cursor.last =
        MAX(cursor.job->position.instructions + cursor.job->length, cursor.at.instructions);
    grant();
    return true;
}

bool window_cursor_is_at_end(void)
{
    return cursor.last != NO_END &&
           cursor.at.instructions + cursor.granted - jit_countdown(variants_jit()) == cursor.last;
}

bool window_cursor_is_over(void)
{
    return (cursor.job->serial || cursor.job->is_direct) && cursor.job->pass == PASS_PLACED &&
           windows_are_over(cursor.windows, cursor.at);
}

void window_cursor_finish(bool is_whole, struct lane_message *message)
{
    const struct job *job = cursor.job;
    if (is_whole)
        pass_on_call_log(job);
    if (job->pass == PASS_WHOLE)
        return;
    catch_up();
    uint64_t ran = cursor.at.instructions - job->position.instructions;
    if (job->length != NO_END && is_whole && ran != job->length)
        slice_fail(OUTCOME_DIVERGED,
                   "it ran %" PRIu64 " instructions, and %" PRIu64 " when it was counted", ran,
                   job->length);
    if (job->pass == PASS_PLACED)
        pass_on_checksum();
    cursor.tally.instructions = cursor.at.instructions;
    cursor.tally.open_after = cursor.at.offset;
    cursor.tally.ends_open = cursor.at.is_open;
    message->tally = cursor.tally;
    message->position = cursor.at;
    for (enum mark mark = 0; mark < MARKS; mark++)
        message->sightings[mark] = marks_sighting(mark);
}
