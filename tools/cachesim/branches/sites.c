#include "sites.h"

#include "running.h"

#include <string.h>

enum {
    PREFIX_LOCK = 0xf0,
    PREFIX_WHILE_UNEQUAL = 0xf2,
    PREFIX_WHILE_EQUAL = 0xf3,
    ZERO_FLAG = 1 << 6,
};

/* When a `rep` ends before its count does. */
enum ending {
    ENDS_NEVER,
    ENDS_IF_UNEQUAL,
    ENDS_IF_EQUAL,
};

struct branch_counting branch_counting;
static uint64_t rcx_before;

static void count(uint64_t place, enum branch_event event, uint64_t amount)
{
    branch_counting.rows[place][branch_counting.first_column + event] += amount;
    branch_counting.meters[event] += amount;
}

/* ---- The routines up to settle_branch are short enough to be inlined. `counters` are those of one
 * address. Most branches go the way that their counter is saturated for, and change only the
 * history. */

static inline uint64_t shift_history(const uint8_t *counters, bool is_taken)
{
    const uint64_t history = running.history;
    running.history = 2 * history + is_taken;
    return counters[history % HISTORIES] ^ (is_taken ? STRONGLY_TAKEN : 0);
}

static uint64_t note_taken(const uint8_t *counters)
{
    return shift_history(counters, true);
}

static uint64_t note_not_taken(const uint8_t *counters)
{
    return shift_history(counters, false);
}

/* For a counter that is not saturated that way. Returns whether it is not known. */
static inline bool move_counter(uint8_t *counters, uint64_t *misses, uint64_t *meter, bool is_taken)
{
    uint8_t *counter = &counters[(running.history >> 1) % HISTORIES];
    const unsigned value = *counter;
    if (value == UNKNOWN_COUNTER)
        return true;
    const uint64_t is_missed = (value >> 1) ^ is_taken;
    *counter = (uint8_t)(is_taken ? value + 1 : value - 1);
    *misses += is_missed;
    *meter += is_missed;
    return false;
}

static bool raise_counter(uint8_t *counters, uint64_t *misses, uint64_t *meter)
{
    return move_counter(counters, misses, meter, true);
}

static bool lower_counter(uint8_t *counters, uint64_t *misses, uint64_t *meter)
{
    return move_counter(counters, misses, meter, false);
}

/* Returns whether the slot was not known. It is counted as a miss even so. */
static bool predict_target(uint64_t *slot, uint64_t target, uint64_t *misses, uint64_t *meter)
{
    const uint64_t predicted = *slot;
    *slot = target;
    *misses += predicted != target;
    *meter += predicted != target;
    return predicted == UNKNOWN_TARGET;
}

static void settle_branch(uint64_t address, uint64_t place)
{
    const uint64_t history = running.history;
    count(place, CONDITIONALS_MISSED,
          running_settle_branch(address, history >> 1, history & 1, (uint32_t)place));
}

static void settle_target(const uint64_t *slot, uint64_t place)
{
    count(place, INDIRECTS_MISSED, (uint64_t)-1);
    running_log_target(slot, (uint32_t)place);
}

/* Before each step there is a test of the count, and after a comparison one of its result. All but
 * the last are taken. */
static void predict_repeat(uint64_t address, uint64_t place, uint64_t rcx, uint64_t mask,
                           uint64_t flags, uint64_t ending)
{
    const uint64_t steps = (rcx_before - rcx) & mask;
    const bool has_ended =
        steps > 0 && ending == (flags & ZERO_FLAG ? ENDS_IF_EQUAL : ENDS_IF_UNEQUAL);
    const uint64_t times_taken = (ending == ENDS_NEVER ? steps : 2 * steps) - has_ended;
    count(place, CONDITIONALS, times_taken + 1);
    count(place, CONDITIONALS_MISSED, running_repeat(address, times_taken, (uint32_t)place));
}

static uint64_t *column_of(const sdbi_row *row, enum branch_event event)
{
    return &row->columns[branch_counting.first_column + event];
}

static void add_count(sdbi_point point, const sdbi_row *row, enum branch_event event)
{
    sdbi_count(point, column_of(row, event), 1);
    if (branch_counting.has_meters)
        sdbi_add(point, &branch_counting.meters[event], sdbi_constant(1));
}

static void watch_outcome(const sdbi_insn *insn, sdbi_point point, const sdbi_row *row,
                          bool is_taken)
{
    const uint64_t address = sdbi_insn_address(insn);
    const sdbi_value counters = sdbi_pointer(&running.counters[counter_index(address, 0)]);
    point = SDBI_IF(point, is_taken ? note_taken : note_not_taken, counters);
    point = SDBI_IF(point, is_taken ? raise_counter : lower_counter, counters,
                    sdbi_pointer(column_of(row, CONDITIONALS_MISSED)),
                    sdbi_pointer(&branch_counting.meters[CONDITIONALS_MISSED]));
    SDBI_CALL(point, settle_branch, sdbi_constant(address), sdbi_constant(row->number));
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* Valgrind tests the condition without its negation, and goes by the address that it leads to. So a
 * branch to the next instruction counts as taken if that condition is false. */
static bool is_inverted(const sdbi_insn *insn)
{
    if (sdbi_insn_target(insn) != sdbi_insn_address(insn) + sdbi_insn_size(insn))
        return false;
    sdbi_encoding encoding;
    sdbi_insn_encoding(insn, &encoding);
    const uint8_t *opcode = sdbi_insn_bytes(insn) + encoding.prefix_count;
    const bool is_short = opcode[0] >> 4 == 0x7, is_near = opcode[0] == 0x0f;
    return !(is_short || is_near) || opcode[is_near] % 2 == 0;
}

static void watch_conditional(sdbi_insn *insn, const sdbi_row *row)
{
    add_count(sdbi_before(insn), row, CONDITIONALS);
    watch_outcome(insn, sdbi_on_taken(insn), row, !is_inverted(insn));
    watch_outcome(insn, sdbi_after(insn), row, is_inverted(insn));
}

static void watch_indirect(sdbi_insn *insn, const sdbi_row *row)
{
    const sdbi_value slot = sdbi_pointer(&running.targets[sdbi_insn_address(insn) % TARGETS]);
    add_count(sdbi_on_taken(insn), row, INDIRECTS);
    SDBI_CALL(SDBI_IF(sdbi_on_taken(insn), predict_target, slot, sdbi_target(),
                      sdbi_pointer(column_of(row, INDIRECTS_MISSED)),
                      sdbi_pointer(&branch_counting.meters[INDIRECTS_MISSED])),
              settle_target, slot, sdbi_constant(row->number));
}

/* The last of the instruction's prefixes that lies between those two; or 0. */
static uint8_t find_prefix(const sdbi_insn *insn, uint8_t least, uint8_t most)
{
    sdbi_encoding encoding;
    sdbi_insn_encoding(insn, &encoding);
    for (const uint8_t *first = sdbi_insn_bytes(insn), *at = first + encoding.prefix_count;
         at-- > first;) {
        if (*at >= least && *at <= most)
            return *at;
    }
    return 0;
}

static void watch_repeat(sdbi_insn *insn, const sdbi_row *row)
{
    const char *mnemonic = sdbi_insn_mnemonic(insn);
    enum ending ending = ENDS_NEVER;
    if (starts_with(mnemonic, "cmps") || starts_with(mnemonic, "scas"))
        ending = find_prefix(insn, PREFIX_WHILE_UNEQUAL, PREFIX_WHILE_EQUAL) == PREFIX_WHILE_EQUAL
                     ? ENDS_IF_UNEQUAL
                     : ENDS_IF_EQUAL;
    sdbi_store(sdbi_before(insn), &rcx_before, sdbi_register(SDBI_RCX));
    SDBI_CALL(sdbi_after(insn), predict_repeat, sdbi_constant(sdbi_insn_address(insn)),
              sdbi_constant(row->number), sdbi_register(SDBI_RCX),
              sdbi_constant(sdbi_insn_repeat_mask(insn)),
              ending != ENDS_NEVER ? sdbi_register(SDBI_FLAGS) : sdbi_constant(0),
              sdbi_constant(ending));
}

/* Valgrind makes an atomic update of a comparison and exchange, with a branch to try again. */
static bool has_retry(const sdbi_insn *insn)
{
    if (sdbi_insn_memory_count(insn) != 1 || !sdbi_insn_memory(insn, 0).reads ||
        !sdbi_insn_memory(insn, 0).writes)
        return false;
    const char *mnemonic = sdbi_insn_mnemonic(insn);
    return strcmp(mnemonic, "xchg") == 0 ||
           (find_prefix(insn, PREFIX_LOCK, PREFIX_LOCK) != 0 && !starts_with(mnemonic, "cmpxchg"));
}

void branch_sites_instrument(sdbi_insn *insn, const sdbi_row *row)
{
    const sdbi_kind kind = sdbi_insn_kind(insn);
    if (kind == SDBI_KIND_BRANCH) {
        watch_conditional(insn, row);
    } else if ((kind == SDBI_KIND_JUMP || kind == SDBI_KIND_CALL) && sdbi_insn_target(insn) == 0) {
        watch_indirect(insn, row);
    } else if (sdbi_insn_repeat_mask(insn) != 0) {
        watch_repeat(insn, row);
    } else if (has_retry(insn)) {
        add_count(sdbi_after(insn), row, CONDITIONALS);
        watch_outcome(insn, sdbi_after(insn), row, false);
    }
}
