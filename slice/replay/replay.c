/* The slice's loop: apply the journal's effects, run to its next checkpoint, check, and repeat. */
#include "slice/replay/replay.h"

#include "slice/contract/journal_reader.h"
#include "slice/plan/hooks/hooks.h"
#include "slice/plan/program/runtime.h"
#include "slice/replay/base/source.h"
#include "slice/replay/base/variants.h"
#include "slice/replay/boundary/poison.h"
#include "slice/replay/boundary/recurrence.h"
#include "slice/replay/boundary/search.h"
#include "slice/replay/debug/debuggee.h"
#include "slice/replay/effects.h"
#include "slice/replay/windows/window_cursor.h"

#include <stdio.h>
#include <string.h>

struct slice {
    const struct sdbi_tool *tool;
    const struct job *job;
    struct journal_reader journal;
    uint64_t events_passed;
    uint64_t traps; /* events, and cpuid, which a virtual machine traps in any case */
    bool has_overrun;

    /* The next checkpoint is `event`, unless it is one of these. */
    bool at_end, at_progress_point, at_spin;
    struct event_record event;
    struct progress_point_record progress_point;
    struct spin_record spin; /* the last, unless a checkpoint has come since; or with no site */
    uint32_t passes_left;
    struct end_record end;
    bool seeks_end; /* by its state; a slice that has been counted stops by its length */
    struct comparison comparison;
    struct search search;
};

static struct slice current;

static void require_journal(int err)
{
    if (err < 0)
        slice_fail(OUTCOME_CRASHED, "its journal cannot be read: %s", strerror(-err));
}

static void read_bytes(struct slice *slice, void *destination, size_t size)
{
    require_journal(journal_read(&slice->journal, destination, size));
}

static void apply_state(const struct state_record *state)
{
    poison_note_stack_pointer(variants_registers()->gpr[RSP]);
    debuggee_note_state();
    variants_load_state(state);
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
            mappings_force_write(address, bytes, (size_t)size);
        else
            mappings_write(address, bytes, (size_t)size);
        address += (uint64_t)size;
        left -= (uint64_t)size;
    }
}

/* The probe is armed only here, after the last event: until then, a state may well repeat. */
static void read_end(struct slice *slice)
{
    slice->at_end = true;
    read_bytes(slice, &slice->end, sizeof slice->end);
    for (uint64_t i = 0; i < slice->end.written_count; i++) {
        struct range written;
        read_bytes(slice, &written, sizeof written);
        comparison_add_pieces(&slice->comparison.master_pages, written);
    }
    slice->end.state.registers.gpr[RSP] ^= slice->job->facts.is_spoiled;
    if (slice->end.kind == END_AT_FAULT)
        jit_expect_fault(variants_jit(), slice->end.state.registers.pc);
    slice->seeks_end = slice->end.kind == END_AT_SIGNATURE && !window_cursor_end_by_count();
    if (slice->seeks_end)
        search_begin(&slice->search, &slice->comparison, NULL);
}

/* Returns whether the slice must find this point. It need not if the journal has more, unless an
 * earlier run has strayed: that may have missed just this point. */
static bool read_progress_point(struct slice *slice)
{
    read_bytes(slice, &slice->progress_point, sizeof slice->progress_point);
    slice->at_progress_point = journal_is_read_out(&slice->journal) || slice->job->has_strayed;
    if (slice->at_progress_point)
        search_begin(&slice->search, &slice->comparison, &slice->progress_point.registers);
    return slice->at_progress_point;
}

static bool read_spin(struct slice *slice)
{
    read_bytes(slice, &slice->spin, sizeof slice->spin);
    slice->passes_left = slice->spin.passes;
    slice->at_spin = slice->passes_left > 0;
    jit_add_spin_site(variants_jit(), slice->spin.site, slice->spin.length);
    jit_await_spin(variants_jit(), slice->at_spin ? slice->spin.site : 0);
    return slice->at_spin;
}

/* Reads one record. Returns true for a checkpoint to run to; any other record is applied. */
static bool take_record(struct slice *slice, struct record_header header)
{
    union {
        struct state_record state;
        struct event_record call;
        struct thread_record thread;
        struct mapping_record mapping;
    } record;
    switch (header.kind) {
    case RECORD_EVENT:
        read_bytes(slice, &slice->event, sizeof slice->event);
        slice->spin.site = 0;
        return true;
    case RECORD_SPIN:
        return read_spin(slice);
    case RECORD_END:
        read_end(slice);
        return true;
    case RECORD_PROGRESS_POINT:
        return read_progress_point(slice);
    case RECORD_STATE:
        read_bytes(slice, &record, sizeof record.state);
        apply_state(&record.state);
        break;
    case RECORD_RETURN:
        read_bytes(slice, &record, sizeof record.call);
        syscall_callbacks_after(slice->tool, &record.call);
        break;
    case RECORD_THREAD:
        read_bytes(slice, &record, sizeof record.thread);
        debuggee_note_thread(&record.thread);
        thread_callbacks_apply(slice->tool, &record.thread);
        break;
    case RECORD_CORE:
        read_bytes(slice, unjournalled_change_core(header.size / sizeof(struct core_answer)),
                   header.size);
        break;
    case RECORD_WRITE:
    case RECORD_FORCE:
        apply_write(slice, header.size, header.kind == RECORD_FORCE);
        break;
    default:
        read_bytes(slice, &record, sizeof record.mapping);
        mappings_apply((enum record_kind)header.kind, &record.mapping);
    }
    return false;
}

static bool is_before_event(const struct slice *slice)
{
    return !slice->at_end && !slice->at_progress_point && !slice->at_spin;
}

/* Applies the records up to the next checkpoint. `call` is the system call that has just been
 * replayed, or NULL: it has returned once its outputs are in place, and before another thread takes
 * over. */
static void apply_effects(struct slice *slice, const struct event_record *call)
{
    INVARIANT(is_before_event(slice));
    for (bool is_checkpoint = false; !is_checkpoint;) {
        struct record_header header;
        uint64_t start = journal_offset(&slice->journal);
        read_bytes(slice, &header, sizeof header);
        LOG(LOG_REPLAY, "at %" PRIu64 ": %s, %" PRIu64 " bytes", start,
            record_kind_name(header.kind), header.size);
        if (call != NULL && (header.kind <= RECORD_STATE || header.kind == RECORD_THREAD ||
                             header.kind == RECORD_SPIN)) {
            syscall_callbacks_after(slice->tool, call);
            call = NULL;
        }
        is_checkpoint = take_record(slice, header);
        /* A recording may be damaged, but the tracer writes whole records. */
        INVARIANT(journal_offset(&slice->journal) == start + sizeof header + header.size ||
                  slice->job->is_stored);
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

/* `what` is what the slice did in place of reaching its next checkpoint. */
static _Noreturn void fail_before_checkpoint(const struct slice *slice, const char *what)
{
    if (slice->seeks_end)
        slice_fail(OUTCOME_MISSED, "it never matched its end at %s, where %s, and it %s",
                   describe_pc(slice->end.state.registers.pc).text, search_describe(&slice->search),
                   what);
    const struct registers *expected = slice->at_end              ? &slice->end.state.registers
                                       : slice->at_progress_point ? &slice->progress_point.registers
                                       : slice->at_spin           ? &slice->spin.registers
                                                                  : &slice->event.before;
    slice_fail(OUTCOME_DIVERGED,
               "after event %" PRIu64 " the master went on to %s, but the slice %s",
               slice->events_passed, describe_pc(expected->pc).text, what);
}

static _Noreturn void fail_at_pc(const struct slice *slice, const char *what)
{
    char text[384];
    snprintf(text, sizeof text, "%s at %s", what, describe_pc(variants_registers()->pc).text);
    fail_before_checkpoint(slice, text);
}

static void require_same(const struct slice *slice, const struct differences *differences)
{
    for (size_t i = 0; i < differences->count; i++)
        LOG(LOG_BOUNDARY, "%s", difference_describe(&differences->list[i]));
    if (differences->count > 0)
        slice_fail(OUTCOME_DIVERGED, "after event %" PRIu64 ", at %s, %s", slice->events_passed,
                   describe_pc(variants_registers()->pc).text,
                   difference_describe(&differences->list[0]));
}

/* The slice is known to be at its end, so any difference is a divergence. */
static void verify_end(struct slice *slice)
{
    struct differences differences = {0};
    LOG(LOG_BOUNDARY, "verifying the end at pc %#" PRIx64, variants_registers()->pc);
    poison_note_stack_pointer(variants_registers()->gpr[RSP]);
    /* At a timer boundary, the pass that searched for it has compared the live status flags. */
    uint64_t flags = FLAGS_PROGRAM & ~(slice->end.kind == END_AT_SIGNATURE ? FLAGS_STATUS : 0);
    if (slice->end.kind != END_AT_FAULT)
        compare_registers(&slice->comparison, variants_registers(), &slice->end.state.registers,
                          flags, &differences);
    if (slice->end.has_reference && differences.count == 0) {
        compare_vectors(&slice->comparison, jit_vectors(variants_jit()), &differences);
        compare_memory(&slice->comparison, &differences);
    }
    require_same(slice, &differences);
}

static bool is_at_event(const struct slice *slice, enum event_kind kind)
{
    return is_before_event(slice) && slice->event.kind == kind &&
           slice->event.before.pc == variants_registers()->pc;
}

static void take_result(const struct event_record *event, struct registers *registers)
{
    if (event->kind == EVENT_INPUT) {
        registers->gpr[event->input.gpr] = event->input.value;
        registers->flags ^= (registers->flags ^ event->input.flags) & FLAGS_STATUS;
        return;
    }
    memcpy(registers->gpr, event->after, sizeof event->after);
    if (event->kind == EVENT_VSYSCALL) {
        sdbi_read(registers->gpr[RSP], &registers->pc, sizeof registers->pc);
        registers->gpr[RSP] += sizeof registers->pc;
    }
}

static void pass_event(struct slice *slice, enum event_kind kind, const char *what)
{
    if (!is_at_event(slice, kind))
        fail_at_pc(slice, what);
    struct differences differences = {0};
    compare_registers(&slice->comparison, variants_registers(), &slice->event.before, FLAGS_PROGRAM,
                      &differences);
    require_same(slice, &differences);
    take_result(&slice->event, variants_registers());
    slice->events_passed++;
    LOG(LOG_REPLAY, "passed event %" PRIu64 ": it %s at pc %#" PRIx64, slice->events_passed, what,
        slice->event.before.pc);
    struct event_record passed = slice->event;
    jit_finish_instruction(variants_jit());
    window_cursor_update();
    apply_effects(slice, kind == EVENT_SYSCALL && !passed.returns_later ? &passed : NULL);
}

/* Each of these returns whether the slice is at its end. */

static bool on_syscall(struct slice *slice, enum flow flow)
{
    struct registers *registers = variants_registers();
    const struct registers *masters =
        slice->at_end ? &slice->end.state.registers : &slice->event.before;
    if (flow == FLOW_SYSCALL) {
        registers->flags ^= flags_excused(&slice->comparison, registers, masters);
        registers->gpr[RCX] = registers->pc;
        registers->gpr[R11] = registers->flags;
    }
    debuggee_note_call(true);
    syscall_callbacks_before(slice->tool, flow);
    debuggee_note_call(false);
    if (slice->at_end && slice->end.kind == END_AT_SYSCALL) {
        verify_end(slice);
        return true;
    }
    pass_event(slice, EVENT_SYSCALL, "made a system call");
    return false;
}

static bool on_instruction(struct slice *slice, const struct jit_stop *stop)
{
    bool is_searching = slice->at_progress_point || slice->seeks_end;
    slice->traps += stop->flow <= FLOW_TIMESTAMP;
    bool is_journalled = stop->flow == FLOW_CPUID && is_at_event(slice, EVENT_CPUID);
    if (!is_journalled &&
        unjournalled_finish(slice->job, stop, is_searching ? &slice->search : NULL))
        return false;
    if (stop->flow == FLOW_INPUT && !is_at_event(slice, EVENT_INPUT))
        slice_fail(OUTCOME_UNSUPPORTED,
                   "before %s it met rdrand, rdseed, rdpid or lsl, which was not trapped there",
                   describe_pc(variants_registers()->pc).text);
    if (stop->flow == FLOW_CPUID)
        pass_event(slice, EVENT_CPUID, "ran cpuid");
    else if (stop->flow == FLOW_INPUT)
        pass_event(slice, EVENT_INPUT, "ran rdrand or its kin");
    else if (stop->flow == FLOW_TIMESTAMP)
        pass_event(slice, EVENT_TIMESTAMP, "read the time stamp counter");
    else
        return on_syscall(slice, stop->flow);
    return false;
}

static bool pass_progress_point(struct slice *slice)
{
    slice->at_progress_point = false;
    slice->comparison.counters->milestones_found++;
    jit_remove_probe(variants_jit());
    apply_effects(slice, NULL);
    return false;
}

static bool on_probe(struct slice *slice)
{
    return search_examine(&slice->search) && (slice->at_end || pass_progress_point(slice));
}

/* A timer may have stopped the master where no block can start, and so no probe can stand. */
static bool is_at_dead_end(const struct slice *slice, const struct jit_stop *stop)
{
    return stop->kind == STOP_UNTRANSLATABLE && (slice->seeks_end || slice->at_progress_point) &&
           slice->search.goal->pc == variants_registers()->pc;
}

static bool on_spin(struct slice *slice)
{
    if (--slice->passes_left > 0)
        return false;
    struct differences differences = {0};
    compare_registers(&slice->comparison, variants_registers(), &slice->spin.registers,
                      FLAGS_PROGRAM, &differences);
    require_same(slice, &differences);
    slice->at_spin = false;
    slice->traps++;
    jit_await_spin(variants_jit(), 0);
    window_cursor_update();
    apply_effects(slice, NULL);
    return false;
}

static bool on_vsyscall(struct slice *slice)
{
    if (!is_at_event(slice, EVENT_VSYSCALL))
        slice_fail(OUTCOME_UNSUPPORTED, "it met a call of the vsyscall page that was not trapped");
    slice->traps++;
    pass_event(slice, EVENT_VSYSCALL, "called the vsyscall page");
    return false;
}

static bool on_fault(struct slice *slice, const struct jit_stop *stop)
{
    bool has_address = stop->signal == SIGSEGV || stop->signal == SIGBUS;
    if (slice->at_end && slice->end.kind == END_AT_FAULT &&
        slice->end.state.registers.pc == variants_registers()->pc &&
        (!has_address || stop->address == slice->end.fault_address)) {
        verify_end(slice);
        return true;
    }
    if (is_at_dead_end(slice, stop)) {
        if (slice->at_progress_point)
            return pass_progress_point(slice);
        verify_end(slice);
        return true;
    }
    if (stop->kind == STOP_UNTRANSLATABLE && page_floor(variants_registers()->pc) == VSYSCALL_PAGE)
        return on_vsyscall(slice);
    if (stop->kind == STOP_UNTRANSLATABLE)
        slice_fail(OUTCOME_UNSUPPORTED, "at %s it met %s, which cannot be replayed",
                   describe_pc(variants_registers()->pc).text, stop->obstacle);
    char what[128];
    struct instruction refused;
    if (stop->signal == SIGILL && runtime_decode(variants_registers()->pc, &refused))
        snprintf(what, sizeof what, "got SIGILL for %s (%s)", refused.mnemonic, refused.extension);
    else
        snprintf(what, sizeof what, "got SIG%s", sigabbrev_np(stop->signal));
    fail_at_pc(slice, what);
}

/* The kinds of events that nobody waits to hear of, as bits. */
static uint64_t find_quiet_events(const struct slice *slice)
{
    if (slice->job->careful || slice->job->steering != STEERED_NOT || log_mask >> LOG_REPLAY & 1)
        return 0;
    return 1U << EVENT_TIMESTAMP |
           (syscall_callbacks_are_wanted(slice->tool) ? 0 : 1U << EVENT_SYSCALL);
}

/* Offers translated code the next event, and what follows that in the journal's buffer. */
static struct jit_stop run_program(struct slice *slice)
{
    struct journal_reader *journal = &slice->journal;
    if (!is_before_event(slice) || journal->next < sizeof slice->event)
        return jit_run(variants_jit());
    struct event_offer offer = {.next = journal->buffer + journal->next - sizeof slice->event,
                                .end = journal->buffer + journal->end,
                                .kinds = find_quiet_events(slice)};
    struct jit_stop stop = jit_run_with_events(variants_jit(), &offer);
    journal->next = (size_t)(offer.next - journal->buffer);
    read_bytes(slice, &slice->event, sizeof slice->event);
    slice->events_passed += offer.passed;
    slice->traps += offer.passed;
    return stop;
}

static bool run_to_next_stop(struct slice *slice)
{
    if (slice->at_end && slice->end.kind == END_CUT_SHORT)
        return true;
    if (slice->at_end && (slice->end.kind == END_AT_ONCE || window_cursor_is_at_end())) {
        verify_end(slice);
        return true;
    }
    debuggee_serve();
    thread_callbacks_resume(slice->tool);
    struct jit_stop stop = run_program(slice);
    switch (stop.kind) {
    case STOP_INSTRUCTION:
        return on_instruction(slice, &stop);
    case STOP_PROBE:
        return on_probe(slice);
    case STOP_SPIN:
        return on_spin(slice);
    case STOP_FAULT:
    case STOP_UNTRANSLATABLE:
        return on_fault(slice, &stop);
    case STOP_MARK:
        if (!debuggee_take_mark() && !window_cursor_is_at_end())
            window_cursor_pass_mark();
        return false;
    case STOP_COUNTDOWN:
        window_cursor_update();
        return false;
    case STOP_ENDED:
        return false;
    default:
        slice->has_overrun = true;
        fail_before_checkpoint(slice, "ran on for longer than the master can have");
    }
}

enum outcome slice_run(const struct sdbi_tool *tool, const struct job *job, int journal_fd,
                       struct slice_counters *counters)
{
    struct slice *slice = &current;
    slice->tool = tool;
    slice->job = job;
    slice->events_passed = slice->traps = 0;
    slice->at_end = slice->at_progress_point = slice->seeks_end = slice->has_overrun = false;
    slice->at_spin = false;
    slice->spin.site = 0;
    journal_start_reading(&slice->journal, journal_fd, job->journal_bytes,
                          source->wait_for_journal);
    comparison_reset(&slice->comparison, &slice->end, counters);
    slice->comparison.is_elsewhere = job->stored.processor.is_other_model;
    runtime.notes_overwritten = job->stored.processor.padding == PADDING_KEPT;
    poison_reset(job->has_strayed);
    unjournalled_change_core(0);
    mappings_begin();
    thread_callbacks_begin();

    apply_effects(slice, NULL);
    thread_callbacks_note_running();
    while (!runtime.ended && !window_cursor_is_over()) {
        bool is_at_end = run_to_next_stop(slice);
        INVARIANT(!job->breaks_invariant);
        if (!is_at_end)
            continue;
        window_cursor_update();
        thread_callbacks_finish(tool);
        hooks_end_slice(&slice->end);
        debuggee_serve_end(&slice->end);
        return runtime.ended ? OUTCOME_SAMPLED : OUTCOME_VERIFIED;
    }
    return runtime.ended ? OUTCOME_SAMPLED : OUTCOME_PAST_WINDOWS;
}

bool slice_has_overrun(void)
{
    return current.has_overrun;
}

/* If the end is where the last record has left the slice, no pass of a loop can be missing. */
static bool ends_at_spin_site(const struct slice *slice)
{
    return slice->spin.site != 0 && slice->spin.passes > 0 &&
           memcmp(&slice->spin.registers, &slice->end.state.registers,
                  offsetof(struct registers, flags)) == 0;
}

void slice_audit(struct lane_message *message)
{
    message->traps = current.traps;
    message->spun = variant_sums.spun;
    if (ends_at_spin_site(&current))
        return;
    const enum spin_ending ending = current.spin.site != 0 ? current.spin.ending : SPIN_UNKNOWN;
    struct loop loop =
        recurrence_find(current.job, &current.comparison, message->user_ns + message->system_ns,
                        ending == SPIN_IS_TRAPPED ? current.spin.site : 0);
    message->recurrence =
        ending == SPIN_POLLS && loop.kind == RECURRENCE_WORK ? RECURRENCE_WAIT : loop.kind;
    if (loop.kind != RECURRENCE_NONE)
        snprintf(message->explanation, sizeof message->explanation, "%s",
                 describe_pc(loop.pc).text);
}
