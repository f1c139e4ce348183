#include "slice/windows/course.h"

#include "slice/hooks/frames.h"
#include "slice/hooks/hooks.h"
#include "slice/instrument/marks.h"
#include "slice/instrument/runtime.h"
#include "slice/slice.h"
#include "slice/source.h"
#include "slice/windows/gather.h"
#include "slice/windows/variants.h"
#include "tools/sdk/results/parts.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

static struct {
    const struct job *job;
    const struct windows *windows;
    struct position at; /* in a counting pass, from 0 and closed; as of the last catch_up */
    uint64_t granted;   /* what the countdown held then */
    uint64_t last;      /* the position to stop at, or NO_END */
    uint64_t stop;      /* for the debugger; as course_offset, or NO_END */
    struct tally tally;
    struct stretch stretch;
    uint64_t summed_to; /* the offset from which the checksum is */
} course;

static bool is_shown(void)
{
    return course.at.is_open && !course.at.is_late && stretch_is_shown(course.stretch);
}

static void catch_up(void)
{
    uint64_t ran;
    if (variants_current() == VARIANT_COUNT) {
        jit_deliver_all(variants_jit());
        ran = variant_sums.instructions;
        variant_sums.instructions = 0;
    } else {
        ran = course.granted - jit_countdown(variants_jit());
        course.granted -= ran;
    }
    course.at.instructions += ran;
    course.at.offset += course.at.is_open ? ran : 0;
}

static void grant(void)
{
    uint64_t to_edge = course.at.is_open ? course.stretch.end - course.at.offset : NO_END;
    uint64_t ran = course.at.instructions - course.job->position.instructions;
    uint64_t to_stop = course.stop == NO_END ? NO_END : course.stop - MIN(course.stop, ran);
    course.granted =
        MIN(MIN(to_edge, course.last - course.at.instructions), MIN(to_stop, JIT_COUNTDOWN_MAX));
    jit_set_countdown(variants_jit(), course.granted);
}

static void pass_on_checksum(void)
{
    if (course.windows->has_checksums && stretch_is_shown(course.stretch)) {
        jit_deliver_all(variants_tools_jit());
        if (course.stretch.is_counted)
            source_pass_on_sum((struct region_sum){course.stretch.first_region,
                                                   course.at.offset - course.summed_to,
                                                   variant_sums.checksum});
    }
    variant_sums.checksum = 0;
    course.summed_to = course.at.offset;
}

static void steer(void)
{
    if (course.at.offset >= course.stretch.end) {
        pass_on_checksum();
        course.stretch = windows_find_stretch(course.windows, course.at.offset);
    }
    runtime.is_hidden = !is_shown();
    variants_switch(is_shown() ? VARIANT_TOOL_COUNTDOWN : VARIANT_COUNTDOWN);
    if (is_shown())
        gather_show(course.at, course.stretch);
    grant();
}

/* A trial is held to the speed of code with no tool, and so to none of the cost of hooks. */
static bool is_trial(const struct job *job)
{
    return job->code_limit_ns != 0;
}

/* Under -sp 0 the lane sees all of the process, and needs only its parent's history. */
static void take_call_history(const struct job *job)
{
    if (job->serial && !job->has_calls)
        return;
    int err = frames_begin_slice(job->has_calls ? source_open_calls() : -1, job->serial);
    if (err)
        slice_fail(OUTCOME_CRASHED, "the calls before it cannot be read: %s", strerror(-err));
}

static void pass_on_call_log(const struct job *job)
{
    bool is_wanted = job->serial ? source_interval_facts().hands_down_calls
                                 : job->steering == STEERED_NOT && !is_trial(job);
    if (!is_wanted || !hooks_need_history())
        return;
    int fd = call_log_pack(&frames.log.assumed, &frames.log.left);
    if (fd < 0)
        slice_fail(OUTCOME_CRASHED, "its calls cannot be passed on: %s", strerror(-fd));
    source_pass_on_calls(fd);
}

void course_begin(const struct sdbi_tool *tool, const struct job *job)
{
    const struct windows *windows = parts_windows();
    course = (__typeof__(course)){
        .job = job, .windows = windows, .last = NO_END, .stop = NO_END, .stretch.end = NO_END};
    enum variant first = VARIANT_COUNT;
    bool is_free = job->pass == PASS_WHOLE && job->steering == STEERED_NOT;
    if (job->pass != PASS_COUNT) {
        course.at = job->position;
        course.summed_to = course.at.offset;
        course.stretch = windows_find_stretch(windows, course.at.offset);
        first = is_free ? VARIANT_TOOL : is_shown() ? VARIANT_TOOL_COUNTDOWN : VARIANT_COUNTDOWN;
    }
    runtime.is_hidden = !is_shown();
    if (is_trial(job))
        images_announce_to(NULL);
    take_call_history(job);
    images_begin_slice(job->serial || tool->reduce == NULL);
    variants_begin(first, job->careful);
    hooks_begin_slice();
    gather_begin_job(tool, job);
    if (is_free)
        gather_show(course.at, course.stretch);
    else if (job->pass != PASS_COUNT)
        steer();
}

void course_review(void)
{
    if (variants_current() == VARIANT_TOOL || variants_current() == VARIANT_COUNT ||
        jit_countdown(variants_jit()) > 0)
        return;
    catch_up();
    if (course.job->pass == PASS_COUNT)
        grant();
    else
        steer();
}

/* Express code counts faster, but a countdown is quicker to read at every mark. */
void course_pass_mark(void)
{
    enum mark mark = marks_find_passed(jit_registers(variants_jit()));
    if (mark == MARK_NONE)
        return;
    catch_up();
    if (variants_current() == VARIANT_COUNT)
        course.tally.before_marks = course.at.instructions;
    course.tally.has_passed[mark] = true;
    course.at.is_open = mark == MARK_START;
    if (course.job->pass != PASS_COUNT) {
        steer();
    } else if (variants_current() == VARIANT_COUNT) {
        variants_switch(VARIANT_COUNTDOWN);
        grant();
    }
}

uint64_t course_offset(void)
{
    catch_up();
    return course.at.instructions - course.job->position.instructions;
}

void course_stop_at(uint64_t offset)
{
    catch_up();
    course.stop = offset;
    grant();
}

bool course_end_by_count(void)
{
    if (course.job->length == NO_END)
        return false;
    catch_up();
    course.last =
        MAX(course.job->position.instructions + course.job->length, course.at.instructions);
    grant();
    return true;
}

bool course_is_at_end(void)
{
    return course.last != NO_END &&
           course.at.instructions + course.granted - jit_countdown(variants_jit()) == course.last;
}

bool course_is_over(void)
{
    return course.job->serial && course.job->pass == PASS_PLACED &&
           windows_are_over(course.windows, course.at);
}

void course_finish(bool is_whole, struct lane_message *message)
{
    const struct job *job = course.job;
    if (is_whole)
        pass_on_call_log(job);
    if (job->pass == PASS_WHOLE)
        return;
    catch_up();
    uint64_t ran = course.at.instructions - job->position.instructions;
    if (job->length != NO_END && is_whole && ran != job->length)
        slice_fail(OUTCOME_DIVERGED,
                   "it ran %" PRIu64 " instructions, and %" PRIu64 " when it was counted", ran,
                   job->length);
    if (job->pass == PASS_PLACED)
        pass_on_checksum();
    if (variants_current() == VARIANT_COUNT)
        course.tally.before_marks = course.at.instructions;
    course.tally.instructions = course.at.instructions;
    course.tally.open_after = course.at.offset;
    course.tally.ends_open = course.at.is_open;
    message->tally = course.tally;
    message->position = course.at;
    for (enum mark mark = 0; mark < MARKS; mark++)
        message->sightings[mark] = marks_sighting(mark);
}
