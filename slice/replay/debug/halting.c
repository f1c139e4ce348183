#include "slice/replay/debug/halting.h"

#include "slice/jit/actions/routine.h"
#include "slice/plan/block/plan.h"
#include "slice/replay/base/variants.h"
#include "slice/replay/debug/debug_replay.h"
#include "slice/replay/windows/window_cursor.h"

#include <stdlib.h>

enum {
    SYSCALL_BYTES = 2,
    RANK_BEFORE_ALL = RANK_OF_ENGINE - 1,
    RANK_AFTER_TOOL = SDBI_LAST_RANK,
};

struct spot {
    uint64_t thread;
    guest_addr pc, stack_pointer;
};

static struct {
    const struct sdbi_tool *tool;
    struct briefing *briefing; /* NULL unless the job is debugged */
    halting_pause *pause;
    bool has_entered, is_in_command, is_call_pending;
    uint64_t version;
    bool owes_translation;
    uint64_t entered_at, until; /* as count_completed */
    bool is_at_breakpoint;
    char *message; /* of a stop that the tool has asked for; or NULL */
} halting;

/* These outlast a job. */
static size_t commands_known; /* in bytes */
static struct spot left;      /* where the tool has stopped an instruction that is to start anew */

/* Whether the rest of the running block looks for stops before each instruction. */
static uint8_t is_alert;

static uint64_t count_completed(void)
{
    return window_cursor_offset() - jit_instructions_ahead(variants_jit()) -
           halting.is_call_pending;
}

static struct spot find_spot(void)
{
    const struct registers *registers = variants_registers();
    return (struct spot){sdbi_thread_id(), registers->pc, registers->gpr[RSP]};
}

static void drop_message(void)
{
    free(halting.message);
    halting.message = NULL;
}

/* A step that has ended comes before a breakpoint, since gdb may have asked for no step at all. */
static bool find_stop(void)
{
    struct briefing *briefing = halting.briefing;
    struct discovery found = {.kind = FOUND_NOTHING};
    const bool has_stepped = count_completed() >= halting.until;
    if (halting.message != NULL) {
        found.kind = FOUND_TOOL_STOP;
        snprintf(briefing->text, sizeof briefing->text, "%s", halting.message);
        drop_message();
    } else if (breakpoints_take_watch(&found.watchpoint)) {
        found.kind = FOUND_WATCHPOINT;
    } else if (halting.is_at_breakpoint && !has_stepped) {
        found.kind = FOUND_BREAKPOINT;
    }
    halting.is_at_breakpoint = false;
    briefing->discovery = found;
    briefing->is_midway = is_alert;
    return has_stepped || found.kind != FOUND_NOTHING;
}

/* Returns false if the instruction is to start anew. `has_begun` says that the tool has seen it. */
static bool stop_midway(bool has_begun)
{
    struct spot here = find_spot();
    if (has_begun && memcmp(&here, &left, sizeof here) == 0) {
        left.pc = 0;
        drop_message();
    }
    breakpoints_note_event(); /* the block may be older than a watchpoint */
    halting.is_at_breakpoint = !has_begun && breakpoints_lie_at(here.pc);
    while (find_stop()) {
        if (!halting.pause()) {
            left = has_begun ? here : left;
            return false;
        }
        halting_note_entry();
    }
    return true;
}

static uint8_t must_look(void)
{
    return is_alert;
}

static void look(uint64_t has_begun)
{
    if (!stop_midway(has_begun))
        sdbi_go_to(variants_registers()->pc);
}

static void add_look(sdbi_insn *insn, int rank)
{
    SDBI_CHANGE(SDBI_IF(point_with_any_rank(sdbi_before(insn), rank), must_look), look,
                sdbi_constant(rank == RANK_AFTER_TOOL));
}

/* Only a routine that the engine cannot read can reach sdbi_debug_stop. */
static bool may_stop(const struct action *action)
{
    return action->kind >= ACTION_CHANGE ||
           ((action->kind == ACTION_CALL || action->kind == ACTION_TEST) &&
            routine_analyse(action->target)->kind == ROUTINE_OPAQUE);
}

static void add_looks(sdbi_block *block)
{
    bool may_have_stopped = false;
    for (size_t i = 0; i < sdbi_block_length(block); i++) {
        sdbi_insn *insn = sdbi_block_insn(block, i);
        bool stops = false, stops_before = false;
        ACTION_FOREACH (action, insn) {
            stops |= may_stop(action);
            stops_before |= action->where == AT_BEFORE && may_stop(action);
        }
        if (may_have_stopped)
            add_look(insn, RANK_BEFORE_ALL);
        if (stops_before)
            add_look(insn, RANK_AFTER_TOOL);
        may_have_stopped |= stops;
    }
}

/* The debugger's own actions come once the tool has seen all of the block. */
static void instrument_insn(sdbi_insn *insn)
{
    sdbi_block *block = insn->block;
    if (halting.tool->instrument_insn != NULL)
        halting.tool->instrument_insn(insn);
    if (insn != sdbi_block_insn(block, sdbi_block_length(block) - 1))
        return;
    add_looks(block);
    for (size_t i = 0; i < sdbi_block_length(block); i++)
        breakpoints_tool.instrument_insn(sdbi_block_insn(block, i));
}

void halting_begin(const struct sdbi_tool *tool, const struct job *job, struct briefing *briefing,
                   halting_pause *pause)
{
    static struct sdbi_tool debugged;
    drop_message();
    halting = (__typeof__(halting)){
        .tool = tool, .briefing = job->is_debugged ? briefing : NULL, .pause = pause};
    is_alert = false;
    if (!job->is_debugged) {
        breakpoints_forget();
        return;
    }
    debugged = *tool;
    debugged.instrument_insn = instrument_insn;
    variants_debug_directly_with(&debugged);
}

static char *give_command(const char *command)
{
    halting.is_in_command = true;
    char *reply = commands_give(halting.tool, command);
    halting.is_in_command = false;
    return reply;
}

/* Another lane may have had the earlier ones. */
static void take_commands(struct briefing *briefing)
{
    for (; commands_known < briefing->command_bytes;
         commands_known += strlen(briefing->commands + commands_known) + 1)
        free(give_command(briefing->commands + commands_known));
    if (!briefing->has_command)
        return;
    char *reply = give_command(briefing->text);
    briefing->has_command = false;
    briefing->outcome = reply != NULL ? COMMAND_DONE : COMMAND_UNKNOWN;
    commands_known += reply != NULL ? strlen(briefing->text) + 1 : 0;
    snprintf(briefing->text, sizeof briefing->text, "%s", reply != NULL ? reply : "");
    free(reply);
}

void halting_note_entry(void)
{
    struct briefing *briefing = halting.briefing;
    if (briefing == NULL)
        return;
    halting.has_entered = true;
    halting.entered_at = count_completed();
    halting.until = briefing->allowance == ALLOWANCE_UNLIMITED
                        ? NO_END
                        : halting.entered_at + briefing->allowance;
    if (halting.version == briefing->version) {
        breakpoints_note_event();
    } else {
        halting.version = briefing->version;
        halting.owes_translation = true;
        breakpoints_list(briefing->points, briefing->point_count);
    }
    if (briefing->is_over)
        drop_message();
    take_commands(briefing);
}

void halting_note_hand_over(void)
{
    if (!halting.has_entered)
        return;
    const uint64_t completed = count_completed();
    halting.briefing->ran += completed - halting.entered_at;
    halting.entered_at = completed;
}

bool halting_is_due(void)
{
    const struct briefing *briefing = halting.briefing;
    if (briefing == NULL)
        return false;
    if (is_alert)
        breakpoints_note_event();
    is_alert = false;
    if (find_stop()) {
        jit_start_afresh(variants_jit());
        return true;
    }
    if (halting.owes_translation && briefing->is_over)
        breakpoints_forget();
    else if (halting.owes_translation)
        breakpoints_translate(briefing->allowance);
    halting.owes_translation = false;
    window_cursor_stop_at(halting.until);
    return false;
}

bool halting_take_mark(void)
{
    halting.is_at_breakpoint =
        halting.briefing != NULL && breakpoints_stop_at(variants_registers()->pc);
    return halting.is_at_breakpoint;
}

bool halting_lets_call(void)
{
    if (halting.message == NULL)
        return true;
    variants_registers()->pc -= SYSCALL_BYTES;
    halting.is_call_pending = true;
    const bool goes_on = stop_midway(true);
    halting.is_call_pending = false;
    variants_registers()->pc += goes_on ? SYSCALL_BYTES : 0;
    return goes_on;
}

bool halting_is_wanted(void)
{
    return halting.briefing != NULL;
}

void halting_ask(const char *message)
{
    if (halting.message != NULL || halting.is_in_command ||
        (halting.has_entered && halting.briefing->is_over))
        return;
    halting.message = strdup(message);
    is_alert = true;
    if (halting.has_entered)
        window_cursor_stop_at(0);
}
