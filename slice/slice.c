/* The slice's loop: apply the journal's effects, run to its next position, check, and repeat. */
#include "slice/slice.h"

#include "slice/boundary/noise.h"
#include "slice/boundary/recurrence.h"
#include "slice/contract/address_space.h"
#include "slice/debug/steering.h"
#include "slice/hooks/hooks.h"
#include "slice/instrument/runtime.h"
#include "slice/journal_reader.h"
#include "slice/mappings.h"
#include "slice/source.h"
#include "slice/syscall_callbacks.h"
#include "slice/thread_callbacks.h"
#include "slice/unjournalled.h"
#include "slice/windows/course.h"
#include "slice/windows/variants.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

/* How often a slice that follows the master lets the JIT make its hot code anew. */
#define REVIEW_NS 100000000

struct slice {
    struct jit *jit;
    const struct sdbi_tool *tool;
    struct registers *registers;
    const struct job *job;
    struct journal_reader journal;
    uint64_t events_passed;
    uint64_t traps; /* those, and cpuid, which a virtual machine traps in any case */
    bool has_overrun;
    const struct event_record *returning; /* a call that the tool has yet to hear the end of */

    /* The next position is `event`, unless it is one of these. */
    bool at_end, at_milestone;
    struct event_record event;
    struct milestone_record milestone;
    uint64_t reviewed_ns, reviewed_cpu_ns;
    struct end_record end;
    bool seeks_end; /* by its signature; a slice that has been counted need not */
    struct comparison comparison;
    struct search search;
};

static struct slice in_hand;

/* Call whenever the course may have changed the JIT. */
static void take_up_jit(struct slice *slice)
{
    slice->jit = slice->search.jit = variants_jit();
    slice->registers = jit_registers(slice->jit);
}

static void review_course(struct slice *slice)
{
    course_review();
    take_up_jit(slice);
}

static void require_journal(int err)
{
    if (err < 0)
        slice_fail(OUTCOME_CRASHED, "its journal cannot be read: %s", strerror(-err));
}

static void read_bytes(struct slice *slice, void *destination, size_t size)
{
    require_journal(journal_read(&slice->journal, destination, size));
}

static void apply_return(struct slice *slice)
{
    struct event_record call;
    read_bytes(slice, &call, sizeof call);
    syscall_callbacks_after(slice->tool, &call);
}

static void apply_state(struct slice *slice)
{
    struct state_record state;
    read_bytes(slice, &state, sizeof state);
    noise_note_stack_pointer(slice->registers->gpr[RSP]);
    steering_note_state();
    *slice->registers = state.registers;
    slice->registers->flags &= FLAGS_PROGRAM;
    *jit_vectors(slice->jit) = state.vectors;
}

static void apply_thread(struct slice *slice)
{
    struct thread_record record;
    read_bytes(slice, &record, sizeof record);
    steering_note_thread(&record);
    thread_callbacks_apply(slice->tool, &record);
}

static void apply_write(struct slice *slice, uint64_t record_size, bool by_force)
{
    guest_addr address;
    read_bytes(slice, &address, sizeof address);
    for (uint64_t left = record_size - sizeof address; left > 0;) {
        const uint8_t *bytes = NULL;
        ssize_t size = journal_read_some(&slice->journal, &bytes, left);
        require_journal(size < 0 ? (int)size : 0);
        if (by_force)
            mappings_force_write(slice->jit, address, bytes, (size_t)size);
        else
            mappings_write(address, bytes, (size_t)size);
        address += (uint64_t)size;
        left -= (uint64_t)size;
    }
}

static void read_end(struct slice *slice)
{
    slice->at_end = true;
    read_bytes(slice, &slice->end, sizeof slice->end);
    for (uint64_t i = 0; i < slice->end.written_count; i++) {
        struct range written;
        read_bytes(slice, &written, sizeof written);
        comparison_add_pages(&slice->comparison, written);
    }
    slice->end.state.registers.gpr[RSP] ^= source_interval_facts().is_spoiled;
    if (slice->end.kind == END_AT_FAULT)
        jit_expect_fault(slice->jit, slice->end.state.registers.pc);
    slice->seeks_end = slice->end.kind == END_AT_SIGNATURE && !course_end_by_count();
    if (slice->seeks_end)
        search_begin(&slice->search, slice->jit, &slice->comparison, NULL);
}

/* Returns whether the slice must find it. One that has strayed may have missed just this one. */
static bool read_milestone(struct slice *slice)
{
    read_bytes(slice, &slice->milestone, sizeof slice->milestone);
    slice->at_milestone = journal_is_read_out(&slice->journal) || slice->job->has_strayed;
    if (slice->at_milestone)
        search_begin(&slice->search, slice->jit, &slice->comparison, &slice->milestone.registers);
    return slice->at_milestone;
}

/* A call has returned once its outputs are in place, and before another thread takes over. */
static void finish_return(struct slice *slice)
{
    const struct event_record *call = slice->returning;
    slice->returning = NULL;
    if (call != NULL)
        syscall_callbacks_after(slice->tool, call);
}

/* The probe is armed only here, after the last event: until then, a state may well repeat. */
static void apply_effects(struct slice *slice)
{
    for (;;) {
        struct record_header header;
        struct mapping_record mapping;
        read_bytes(slice, &header, sizeof header);
        if (header.kind <= RECORD_STATE || header.kind == RECORD_THREAD)
            finish_return(slice);
        switch (header.kind) {
        case RECORD_EVENT:
            read_bytes(slice, &slice->event, sizeof slice->event);
            return;
        case RECORD_END:
            read_end(slice);
            return;
        case RECORD_MILESTONE:
            if (read_milestone(slice))
                return;
            break;
        case RECORD_STATE:
            apply_state(slice);
            break;
        case RECORD_RETURN:
            apply_return(slice);
            break;
        case RECORD_THREAD:
            apply_thread(slice);
            break;
        case RECORD_WRITE:
        case RECORD_FORCE:
            apply_write(slice, header.size, header.kind == RECORD_FORCE);
            break;
        default:
            read_bytes(slice, &mapping, sizeof mapping);
            mappings_apply(slice->jit, (enum record_kind)header.kind, &mapping);
        }
    }
}

/* Such as "pc 0x401136 (main+0x10)". */
struct place {
    char text[256];
};

static struct place describe_pc(guest_addr pc)
{
    struct place place;
    sdbi_function *function = sdbi_function_at(pc);
    sdbi_image *image = sdbi_image_at(pc);
    if (image == NULL)
        snprintf(place.text, sizeof place.text, "pc %#" PRIx64, pc);
    else
        snprintf(place.text, sizeof place.text, "pc %#" PRIx64 " (%.200s+%#" PRIx64 ")", pc,
                 function != NULL ? sdbi_function_name(function) : basename(sdbi_image_path(image)),
                 pc -
                     (function != NULL ? sdbi_function_address(function) : sdbi_image_bias(image)));
    return place;
}

/* `what` is what the slice did in place of reaching its next position. */
static _Noreturn void fail_astray(const struct slice *slice, const char *what)
{
    if (slice->seeks_end)
        slice_fail(OUTCOME_MISSED, "it never matched its end at %s, where %s, and it %s",
                   describe_pc(slice->end.state.registers.pc).text, search_describe(&slice->search),
                   what);
    const struct registers *expected = slice->at_end         ? &slice->end.state.registers
                                       : slice->at_milestone ? &slice->milestone.registers
                                                             : &slice->event.before;
    slice_fail(OUTCOME_DIVERGED,
               "after event %" PRIu64 " the master went on to %s, but the slice %s",
               slice->events_passed, describe_pc(expected->pc).text, what);
}

static _Noreturn void fail_at_pc(const struct slice *slice, const char *what)
{
    char text[384];
    snprintf(text, sizeof text, "%s at %s", what, describe_pc(slice->registers->pc).text);
    fail_astray(slice, text);
}

static void require_same(const struct slice *slice, const struct differences *differences)
{
    if (differences->count > 0)
        slice_fail(OUTCOME_DIVERGED, "after event %" PRIu64 ", at %s, %s", slice->events_passed,
                   describe_pc(slice->registers->pc).text,
                   difference_describe(&differences->list[0]));
}

/* The position is certain, so any difference is a divergence. */
static void verify_end(struct slice *slice)
{
    struct differences differences = {0};
    noise_note_stack_pointer(slice->registers->gpr[RSP]);
    /* The pass that found the signature has compared the status flags that are live there. */
    uint64_t flags = FLAGS_PROGRAM & ~(slice->end.kind == END_AT_SIGNATURE ? FLAGS_STATUS : 0);
    if (slice->end.kind != END_AT_FAULT)
        compare_registers(slice->registers, &slice->end.state.registers, flags, &differences);
    if (slice->end.has_reference && differences.count == 0) {
        compare_vectors(&slice->comparison, jit_vectors(slice->jit), &differences);
        compare_memory(&slice->comparison, &differences);
    }
    require_same(slice, &differences);
}

/* Under -sp 0 a slice may be the whole run, with no milestones between its events. */
static void review_if_long(struct slice *slice)
{
    struct timespec used;
    if (!slice->job->serial || !slice->tool->defers_sums ||
        clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) != 0)
        return;
    uint64_t used_ns = (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
    if (used_ns >= slice->reviewed_cpu_ns + REVIEW_NS) {
        slice->reviewed_cpu_ns = used_ns;
        jit_review(slice->jit);
    }
}

static void pass_event(struct slice *slice, enum event_kind kind, const char *what)
{
    if (slice->at_end || slice->at_milestone || slice->event.kind != kind ||
        slice->event.before.pc != slice->registers->pc)
        fail_at_pc(slice, what);
    struct differences differences = {0};
    compare_registers(slice->registers, &slice->event.before, FLAGS_PROGRAM, &differences);
    require_same(slice, &differences);
    memcpy(slice->registers->gpr, slice->event.after, sizeof slice->event.after);
    slice->events_passed++;
    struct event_record passed = slice->event;
    jit_finish_instruction(slice->jit);
    review_course(slice);
    review_if_long(slice);
    slice->returning = kind == EVENT_SYSCALL && !passed.returns_later ? &passed : NULL;
    apply_effects(slice);
}

/* Each of these returns whether the slice is at its end. */

static bool on_syscall(struct slice *slice, enum flow flow)
{
    if (flow == FLOW_SYSCALL) {
        slice->registers->gpr[RCX] = slice->registers->pc;
        slice->registers->gpr[R11] = slice->registers->flags;
    }
    steering_note_call(true);
    syscall_callbacks_before(slice->tool, slice->jit, flow);
    steering_note_call(false);
    if (slice->at_end && slice->end.kind == END_AT_SYSCALL) {
        verify_end(slice);
        return true;
    }
    pass_event(slice, EVENT_SYSCALL, "made a system call");
    return false;
}

static bool on_instruction(struct slice *slice, const struct jit_stop *stop)
{
    bool is_searching = slice->at_milestone || slice->seeks_end;
    slice->traps += stop->flow <= FLOW_TIMESTAMP;
    if (unjournalled_finish(slice->job, slice->jit, stop, is_searching ? &slice->search : NULL))
        return false;
    if (stop->flow == FLOW_CPUID)
        pass_event(slice, EVENT_CPUID, "ran cpuid");
    else if (stop->flow == FLOW_TIMESTAMP)
        pass_event(slice, EVENT_TIMESTAMP, "read the time stamp counter");
    else
        return on_syscall(slice, stop->flow);
    return false;
}

static bool on_probe(struct slice *slice)
{
    bool is_there = search_examine(&slice->search);
    if (!is_there || slice->at_end)
        return is_there;
    slice->at_milestone = false;
    slice->comparison.counters->milestones_found++;
    jit_remove_probe(slice->jit);
    if (slice->milestone.native_ns >= slice->reviewed_ns + REVIEW_NS) {
        slice->reviewed_ns = slice->milestone.native_ns;
        jit_review(slice->jit);
    }
    apply_effects(slice);
    return false;
}

static bool on_fault(struct slice *slice, const struct jit_stop *stop)
{
    bool has_address = stop->signal == SIGSEGV || stop->signal == SIGBUS;
    if (slice->at_end && slice->end.kind == END_AT_FAULT &&
        slice->end.state.registers.pc == slice->registers->pc &&
        (!has_address || stop->address == slice->end.fault_address)) {
        verify_end(slice);
        return true;
    }
    if (stop->kind == STOP_UNTRANSLATABLE)
        slice_fail(OUTCOME_UNSUPPORTED, "at %s it met %s, which cannot be replayed",
                   describe_pc(slice->registers->pc).text, stop->obstacle);
    char what[32];
    snprintf(what, sizeof what, "got SIG%s", sigabbrev_np(stop->signal));
    fail_at_pc(slice, what);
}

static bool run_to_next_stop(struct slice *slice)
{
    if (slice->at_end && slice->end.kind == END_CUT_SHORT)
        return true;
    if (slice->at_end && (slice->end.kind == END_AT_ONCE || course_is_at_end())) {
        verify_end(slice);
        return true;
    }
    steering_attend();
    struct jit_stop stop = jit_run(slice->jit);
    switch (stop.kind) {
    case STOP_INSTRUCTION:
        return on_instruction(slice, &stop);
    case STOP_PROBE:
        return on_probe(slice);
    case STOP_FAULT:
    case STOP_UNTRANSLATABLE:
        return on_fault(slice, &stop);
    case STOP_MARK:
        if (!steering_take_mark() && !course_is_at_end())
            course_pass_mark();
        take_up_jit(slice);
        return false;
    case STOP_COUNTDOWN:
        review_course(slice);
        return false;
    case STOP_ENDED:
        return false;
    default:
        slice->has_overrun = true;
        fail_astray(slice, "ran on for longer than the master can have");
    }
}

enum outcome slice_run(const struct sdbi_tool *tool, const struct job *job, int journal_fd,
                       struct slice_counters *counters)
{
    struct slice *slice = &in_hand;
    take_up_jit(slice);
    slice->tool = tool;
    slice->job = job;
    slice->returning = NULL;
    slice->events_passed = slice->traps = slice->reviewed_ns = slice->reviewed_cpu_ns = 0;
    slice->at_end = slice->at_milestone = slice->seeks_end = slice->has_overrun = false;
    journal_reader_init(&slice->journal, journal_fd, job->journal_bytes, source_wait_for_journal);
    comparison_reset(&slice->comparison, &slice->end, counters);
    noise_reset(job->has_strayed);
    mappings_begin();
    thread_callbacks_begin();

    apply_effects(slice);
    thread_callbacks_note_running();
    while (!runtime.ended && !course_is_over()) {
        if (!run_to_next_stop(slice))
            continue;
        review_course(slice);
        thread_callbacks_finish(tool);
        hooks_end_slice(&slice->end);
        steering_attend_end(&slice->end);
        return runtime.ended ? OUTCOME_SAMPLED : OUTCOME_VERIFIED;
    }
    return runtime.ended ? OUTCOME_SAMPLED : OUTCOME_PAST_WINDOWS;
}

bool slice_has_overrun(void)
{
    return in_hand.has_overrun;
}

void slice_audit(struct lane_message *message)
{
    message->traps = in_hand.traps;
    struct loop loop =
        recurrence_find(in_hand.job, &in_hand.comparison, message->user_ns + message->system_ns);
    message->recurrence = loop.kind;
    if (loop.kind != RECURRENCE_NONE)
        snprintf(message->explanation, sizeof message->explanation, "%s",
                 describe_pc(loop.pc).text);
}
