#include "slice/plan/hooks/hooks.h"

#include "slice/plan/hooks/entrances.h"
#include "slice/plan/hooks/frames.h"
#include "slice/plan/hooks/ifuncs.h"
#include "slice/plan/hooks/returns.h"
#include "slice/plan/hooks/tracking.h"
#include "tools/sdk/tool.h"

#include <sys/param.h>

#define VALUES(...) \
    ((sdbi_values){sizeof((sdbi_value[]){__VA_ARGS__}) / sizeof(sdbi_value), {__VA_ARGS__}})

static const UT_icd action_icd = {.sz = sizeof(struct action)};

static bool has_hooks; /* on any function, or a watched IFUNC */
static bool tracks_calls;
static bool changes_at_returns;

static void track_calls(void)
{
    if (tracks_calls)
        return;
    tracks_calls = true;
    sdbi_reinstrument();
}

void hooks_watch_ifunc(struct sdbi_function *ifunc)
{
    has_hooks = true;
    frames_prepare();
    ifuncs_watch(ifunc);
    if (entrances_may_jump_out(ifunc))
        track_calls();
}

uint32_t hooks_add(struct sdbi_function *function, const struct action *action)
{
    if (!function->image->being_announced)
        tool_misuse("a function takes actions only in instrument_image or instrument_function, "
                    "when they are called for its image");
    if (function->actions == NULL)
        utarray_new(function->actions, &action_icd);
    utarray_push_back(function->actions, action);
    has_hooks = function->image->has_hooks = true;
    frames_prepare();
    if (function->symbol->is_resolver)
        hooks_watch_ifunc(function);
    if (action->where == AT_RETURN) {
        function->has_return_actions = true;
        track_calls();
    }
    if (action->where == AT_RETURN && action->kind >= ACTION_SET && !changes_at_returns) {
        changes_at_returns = true;
        sdbi_reinstrument();
    }
    return utarray_len(function->actions);
}

bool hooks_need_history(void)
{
    return has_hooks;
}

/* Adds a call or a test of one of the engine's own routines. Returns the action's name. */
static uint32_t add_step(struct sdbi_insn *insn, struct action step, void *routine,
                         sdbi_values values)
{
    step.target = (uint64_t)routine;
    step.bytes = step.kind == ACTION_TEST ? sizeof(uint64_t) : 0;
    step.values = values;
    return plan_add_to_instruction(insn, &step);
}

static struct action make_step(enum where where, int rank)
{
    return (struct action){
        .kind = ACTION_CALL, .where = where, .rank = (int16_t)rank, .is_engines = true};
}

/* Returns the step that follows if the test passes. */
static struct action add_test(struct sdbi_insn *insn, struct action step, void *routine,
                              sdbi_values values)
{
    struct action test = step;
    test.kind = ACTION_TEST;
    step.test = add_step(insn, test, routine, values);
    return step;
}

static uint64_t has_bits(uint64_t word, uint64_t mask)
{
    return word & mask;
}

/* A function's actions run only if the variable, unless it is NULL, has any of the bits. */
struct guard {
    const uint64_t *variable;
    uint64_t mask;
    bool is_namesake; /* which may take other arguments, and so is not replaced */
};

/* Copies the function's actions here, none below `lowest_rank`. Returns the highest rank. */
static int copy_actions(struct sdbi_insn *insn, const struct sdbi_function *function,
                        enum where where, struct guard guard, int lowest_rank)
{
    int highest_rank = lowest_rank;
    struct action guarded = {0};
    if (function->actions == NULL)
        return highest_rank;
    UT_FOREACH (struct action, original, function->actions) {
        if (original->where != where || (original->kind == ACTION_REPLACE && guard.is_namesake))
            continue;
        struct action copy = *original;
        copy.where = AT_BEFORE;
        copy.rank = (int16_t)MAX(copy.rank, lowest_rank);
        copy.next = 0;
        if (guard.variable != NULL && copy.test == 0 &&
            (guarded.test == 0 || guarded.rank != copy.rank))
            guarded = add_test(insn, make_step(AT_BEFORE, copy.rank), has_bits,
                               VALUES(sdbi_variable(guard.variable), sdbi_constant(guard.mask)));
        /* In a function's own list, `next` holds the name of the action's latest copy. */
        const struct action *test =
            copy.test != 0 ? _utarray_eltptr(function->actions, copy.test - 1) : NULL;
        copy.test = test != NULL ? test->next : guarded.test;
        original->next = plan_add_to_instruction(insn, &copy);
        highest_rank = MAX(highest_rank, copy.rank);
    }
    return highest_rank;
}

/* Returns whether only the frame can tell, at run time, which of the entrances are called. */
static bool track_entry(struct sdbi_insn *insn, const struct entrances *entrances)
{
    uint64_t key = 0;
    size_t keys = 0;
    for (size_t i = 0; i < entrances->count; i++) {
        key |= entrance_key(&entrances->list[i]);
        keys += entrance_key(&entrances->list[i]) != 0;
    }
    if (keys == 0 && !entrances_are_in_doubt(entrances))
        return false;
    sdbi_value slot = sdbi_register(SDBI_RSP), pc = sdbi_constant(insn->instruction->pc);
    struct action step = make_step(AT_BEFORE, RANK_OF_ENGINE);
    if (keys <= 1)
        step = add_test(insn, step, tracking_enter_quickly, VALUES(slot, pc, sdbi_constant(key)));
    add_step(insn, step, tracking_enter, VALUES(slot, pc));
    return true;
}

/* Returns the highest rank of the actions that it has put. */
static int instrument_entry(struct sdbi_insn *insn, bool is_shown)
{
    int rank = RANK_OF_ENGINE;
    struct entrances entrances;
    entrances_find(insn->instruction->pc, &entrances);
    if (entrances.count == 0)
        return rank;
    const uint64_t *entered = track_entry(insn, &entrances) ? &tracking_outcome.entered : NULL;
    for (size_t i = 0; is_shown && i < entrances.count; i++) {
        if (entrances.list[i].is_resolver)
            continue;
        int highest = copy_actions(
            insn, entrances.list[i].function, AT_ENTRY,
            (struct guard){entered, (uint64_t)1 << i, entrances.list[i].namesake != NULL},
            RANK_OF_ENGINE);
        rank = MAX(rank, highest);
    }
    return rank;
}

/* `rank` keeps the return actions behind the entry actions, if the function is only this `ret`. */
static void instrument_return(struct sdbi_insn *insn, bool is_shown, int rank)
{
    struct sdbi_function *owner = entrances_find_owner(insn->instruction->pc);
    bool is_resolver = owner != NULL && owner->symbol->is_resolver;
    struct action step = make_step(AT_BEFORE, rank);
    if (is_resolver && !entrances_may_jump_out(owner))
        add_step(insn, step, ifuncs_note_choice, VALUES(sdbi_pointer(owner), sdbi_return_value()));
    if (!tracks_calls)
        return;
    uint64_t key =
        owner != NULL && !is_resolver ? entrance_key(&(struct entrance){.function = owner}) : 0;
    step = add_test(insn, step, tracking_return_quickly,
                    VALUES(sdbi_register(SDBI_RSP), sdbi_target(), sdbi_constant(key)));
    step.is_engines = false; /* it runs the tool's actions */
    step.kind = changes_at_returns ? ACTION_CHANGE : ACTION_CALL;
    add_step(insn, step, tracking_return, VALUES(sdbi_all_registers(), sdbi_constant(is_shown)));
    if (key != 0 && is_shown)
        copy_actions(insn, owner, AT_RETURN,
                     (struct guard){&tracking_outcome.owner_returns, UINT64_MAX, false}, rank);
}

/* Both routines get rsp and `address`. The slow one is called only if the quick one asks for it. */
static void track(struct sdbi_insn *insn, enum where where, void *quick, void *slow,
                  guest_addr address)
{
    sdbi_values values = VALUES(sdbi_register(SDBI_RSP), sdbi_constant(address));
    add_step(insn, add_test(insn, make_step(where, RANK_OF_ENGINE), quick, values), slow, values);
}

/* Two IFUNCs may choose one function, and then only the GOT entry tells which was called. */
static void instrument_got_jump(struct sdbi_insn *insn)
{
    guest_addr got_entry = insn->instruction->target,
               resolver = ifuncs_find_by_got_entry(got_entry);
    if (resolver == 0)
        return;
    struct sdbi_image *image = images_find(got_entry);
    uint64_t plt, plt_bytes = symbol_file_find_lazy_plt(image->file, &plt);
    struct action step =
        add_test(insn, make_step(AT_TAKEN, RANK_OF_ENGINE), tracking_got_jump_quickly,
                 VALUES(sdbi_target(), sdbi_constant(resolver), sdbi_constant(plt + image->bias),
                        sdbi_constant(plt_bytes)));
    add_step(insn, step, tracking_got_jump,
             VALUES(sdbi_register(SDBI_RSP), sdbi_constant(resolver), sdbi_constant(got_entry)));
}

static void instrument_insn(struct sdbi_insn *insn, bool is_shown)
{
    const struct instruction *instruction = insn->instruction;
    int rank = instrument_entry(insn, is_shown);
    if (instruction->flow == FLOW_RETURN) {
        instrument_return(insn, is_shown, rank);
        return;
    }
    if (tracks_calls && (instruction->flow == FLOW_CALL || instruction->flow == FLOW_CALL_INDIRECT))
        track(insn, AT_BEFORE, tracking_call_quickly, tracking_call, instruction_end(instruction));
    if (entrances_is_inner_edge(instruction))
        track(insn, AT_TAKEN, tracking_loop_quickly, tracking_loop, instruction->target);
    else if (instruction_is_indirect(instruction) && instruction->rip_relative &&
             ifuncs_are_watched())
        instrument_got_jump(insn);
}

void hooks_instrument(struct sdbi_block *block, bool is_shown)
{
    ifuncs_note_translated(block->bb->code);
    for (size_t i = 0; has_hooks && i < block->length; i++)
        instrument_insn(&block->insns[i], is_shown);
    struct sdbi_insn *last = &block->insns[block->length - 1];
    if (returns_watch_call(last->instruction))
        track(last, AT_BEFORE, returns_note_call_quickly, returns_note_call, 0);
}

void hooks_begin_slice(void)
{
    ifuncs_begin_slice();
    if (call_history_has_choice(&frames.log.left, CHOICE_OF_INTERRUPTED_LOOP))
        track_calls();
}

/* When a signal interrupts a function's entry, the entry may be resumed after the handler, or a
 * longjmp may lead to a new call at the same slot. Only tracking all calls tells those apart. */
static void note_interrupted_entry(guest_addr slot, guest_addr pc, bool has_faulted)
{
    struct entrances entrances;
    entrances_find(pc, &entrances);
    bool has_frame = entrances_are_in_doubt(&entrances);
    for (size_t i = 0; i < entrances.count; i++)
        has_frame |= entrance_key(&entrances.list[i]) != 0;
    if (!has_frame || !images_hold_code(pc))
        return;
    if (has_faulted) /* the entry has run, and may be tried again */
        tracking_loop(slot, pc);
    if (tracking_is_looping(slot, pc)) {
        call_history_add_choice(&frames.log.left, CHOICE_OF_INTERRUPTED_LOOP);
        track_calls();
    }
}

void hooks_end_slice(const struct end_record *end)
{
    if (!has_hooks || range_bytes(end->signal_frame) == 0)
        return;
    const struct registers *registers = &end->state.registers;
    note_interrupted_entry(registers->gpr[RSP], registers->pc, end->kind == END_AT_FAULT);
    /* The kernel has called the handler, whatever was left at that slot. */
    frames_replace(end->signal_frame.start)->return_address = 0;
}
