/* Finds the most stack that each thread uses, and can stop the program in gdb past a limit.
 *
 * Use is the distance from the top of the thread's own stack to its stack pointer. That needs
 * nothing from earlier slices, and the peak of a run is the greatest of its slices'.
 */
#include "common/allocate.h"
#include "common/rows.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <superdbi.h>
#include <sys/param.h>

struct thread {
    uint64_t top, room; /* of its stack; both 0 until that is known */
    uint64_t peak, passes;
};

struct total {
    uint64_t peak, passes;
};

static uint64_t limit, pointer_before;
static uint64_t stop_limit; /* which gdb may change, so that it must not touch the result */
static sdbi_table *peaks;   /* by process and thread */

static uint64_t read_stack_pointer(void)
{
    uint64_t pointer;
    sdbi_context_read(sdbi_current_context(), SDBI_RSP, &pointer, sizeof pointer);
    return pointer;
}

static void find_stack(uint64_t number)
{
    (void)number;
    struct thread *thread = sdbi_thread_state();
    if (thread->top - read_stack_pointer() < thread->room)
        return;
    sdbi_stack stack = sdbi_thread_stack();
    thread->top = stack.end;
    thread->room = stack.end - stack.start;
}

static int passes(const struct thread *thread, uint64_t pointer, uint64_t bytes)
{
    uint64_t use = thread->top - pointer, before = thread->top - pointer_before;
    return (use < thread->room) & (use > bytes) & (before <= bytes);
}

/* Short and without branches, so that it is inlined. Other stacks, such as a coroutine's, are left
 * out. */
static int is_new_peak(const struct thread *thread, uint64_t pointer)
{
    uint64_t use = thread->top - pointer;
    return (use < thread->room) & (use > thread->peak);
}

static void note_peak(struct thread *thread, uint64_t pointer)
{
    thread->peak = thread->top - pointer;
}

static void stop(const struct thread *thread, const sdbi_context *registers)
{
    (void)registers;
    sdbi_debug_stop("Thread %" PRIu64 " uses %" PRIu64 " bytes of stack, past the limit of %" PRIu64
                    ".",
                    sdbi_thread_id(), thread->top - read_stack_pointer(), stop_limit);
}

static void instrument(sdbi_insn *insn)
{
    sdbi_kind kind = sdbi_insn_kind(insn);
    if (!(sdbi_insn_writes(insn) >> SDBI_RSP & 1) ||
        (kind != SDBI_KIND_PLAIN && kind != SDBI_KIND_CALL) ||
        strcmp(sdbi_insn_category(insn), "POP") == 0)
        return;
    if (limit != 0 || stop_limit != 0)
        sdbi_store(sdbi_before(insn), &pointer_before, sdbi_register(SDBI_RSP));
    struct thread *state = sdbi_thread_state();
    sdbi_value thread = sdbi_pointer(state), pointer = sdbi_register(SDBI_RSP);
    sdbi_point point = kind == SDBI_KIND_CALL ? sdbi_on_taken(insn) : sdbi_after(insn);
    SDBI_CALL(SDBI_IF(point, is_new_peak, thread, pointer), note_peak, thread, pointer);
    if (limit != 0)
        sdbi_count(SDBI_IF(point, passes, thread, pointer, sdbi_constant(limit)), &state->passes,
                   1);
    if (stop_limit != 0)
        SDBI_CALL(SDBI_IF(point, passes, thread, pointer, sdbi_constant(stop_limit)), stop, thread,
                  sdbi_all_registers());
}

static bool set_limit(const char *word, FILE *reply)
{
    char *end;
    uint64_t bytes = strtoull(word, &end, 10);
    if (*word < '0' || *word > '9' || *end != '\0') {
        fprintf(reply, "limit takes a number of bytes, not '%s'.", word);
        return true;
    }
    stop_limit = bytes;
    sdbi_reinstrument();
    fprintf(reply, bytes != 0 ? "The program stops past %" PRIu64 " bytes." : "There is no limit.",
            bytes);
    return true;
}

static bool debug_command(const char *command, FILE *reply)
{
    const struct thread *thread = sdbi_thread_state();
    uint64_t use = thread->top - read_stack_pointer();
    if (strncmp(command, "limit ", strlen("limit ")) == 0)
        return set_limit(command + strlen("limit "), reply);
    if (strcmp(command, "help") == 0)
        fputs("stack      show how much stack the running thread uses\n"
              "limit N    stop when a thread passes N bytes; 0 never stops",
              reply);
    else if (strcmp(command, "stack") != 0)
        return false;
    else if (use < thread->room)
        fprintf(reply, "Thread %" PRIu64 " uses %" PRIu64 " bytes of stack.", sdbi_thread_id(),
                use);
    else
        fprintf(reply, "Thread %" PRIu64 " is not on its own stack.", sdbi_thread_id());
    return true;
}

static void setup(void)
{
    peaks = sdbi_total_table(1, SDBI_MAX);
    stop_limit = sdbi_is_debugged() ? limit : 0;
}

static void combine(void *total, const void *other)
{
    struct total *sum = total;
    const struct total *part = other;
    sum->peak = MAX(sum->peak, part->peak);
    sum->passes += part->passes;
}

/* All lies in the threads' states. */
static void reduce(void *total, const void *slice)
{
    (void)total, (void)slice;
}

static void reduce_thread(void *total, uint64_t number, const void *state)
{
    const struct thread *thread = state;
    const uint64_t key[] = {sdbi_process_number(), number};
    uint64_t *peak = sdbi_table_row(peaks, key, sizeof key)->columns;
    *peak = MAX(*peak, thread->peak);
    combine(total, &(struct total){thread->peak, thread->passes});
}

static int compare_rows(const void *a, const void *b)
{
    const uint64_t *left = a, *right = b;
    size_t i = left[0] == right[0];
    return compare_numbers(left[i], right[i]);
}

/* In an order that does not depend on the slices. */
static void report_threads(sdbi_report *out)
{
    size_t count = 0;
    uint64_t(*rows)[3] = allocate(count_rows(peaks), sizeof *rows);
    for (const sdbi_row *row = NULL; (row = sdbi_table_next(peaks, row)) != NULL; count++) {
        memcpy(rows[count], row->key, row->key_size);
        rows[count][2] = row->columns[0];
    }
    qsort(rows, count, sizeof *rows, compare_rows);
    sdbi_report_list(out, "threads", count > 1 ? 10 : 0);
    for (size_t i = 0; i < count; i++) {
        sdbi_report_group(out, "");
        sdbi_report_count(out, "process", rows[i][0]);
        sdbi_report_count(out, "thread", rows[i][1]);
        sdbi_report_integer(out, "peak_bytes", rows[i][2]);
        sdbi_report_close(out);
    }
    sdbi_report_close(out);
    free(rows);
}

static void report(const void *total, sdbi_report *out)
{
    const struct total *sum = total;
    sdbi_report_integer(out, "peak_bytes", sum->peak);
    if (limit != 0)
        sdbi_report_count(out, "times_past_limit", sum->passes);
    report_threads(out);
}

static const sdbi_option options[] = {
    {"limit", SDBI_OPTION_NUMBER, &limit, "BYTES",
     "count each time that a thread passes this; with -appdebug, stop there"},
    {0},
};

SDBI_TOOL(.name = "stackuse", .summary = "Finds the most stack that each thread uses.",
          .options = options, .setup = setup, .total_size = sizeof(struct total),
          .instrument_insn = instrument, .reduce = reduce, .report = report, .combine = combine,
          .thread_start = find_stack, .thread_state_size = sizeof(struct thread),
          .reduce_thread = reduce_thread, .thread_switch = find_stack,
          .debug_command = debug_command);
