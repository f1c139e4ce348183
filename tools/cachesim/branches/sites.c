#include "sites.h"

#include "outcomes.h"

#include <string.h>
#include <sys/param.h>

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

static uint64_t rcx_before, repeat_outcome;

/* Before each step there is a test of the count, and after a comparison one of its result. All but
 * the last are taken. */
static void count_repeat(uint64_t place, uint64_t rcx, uint64_t mask, uint64_t flags,
                         uint64_t ending)
{
    const uint64_t steps = (rcx_before - rcx) & mask;
    const bool has_ended =
        steps > 0 && ending == (flags & ZERO_FLAG ? ENDS_IF_EQUAL : ENDS_IF_UNEQUAL);
    const uint64_t times_taken = (ending == ENDS_NEVER ? steps : 2 * steps) - has_ended;
    branch_count(place, CONDITIONALS, times_taken + 1);
    repeat_outcome = OUTCOME_REPEATED + MIN(times_taken, TAKEN_UNTIL_STEADY);
}

static void add_count(sdbi_point point, const sdbi_row *row, enum branch_event event)
{
    sdbi_count(point, &row->columns[branch_counting.first_column + event], 1);
    if (branch_counting.has_meters)
        sdbi_add(point, &branch_counting.meters[event], sdbi_constant(1));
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
    if (!is_inverted(insn)) {
        outcomes_add(insn, sdbi_before(insn), row, sdbi_taken());
        return;
    }
    outcomes_add(insn, sdbi_on_taken(insn), row, sdbi_constant(false));
    outcomes_add(insn, sdbi_after(insn), row, sdbi_constant(true));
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
    SDBI_CALL(sdbi_after(insn), count_repeat, sdbi_constant(row->number), sdbi_register(SDBI_RCX),
              sdbi_constant(sdbi_insn_repeat_mask(insn)),
              ending != ENDS_NEVER ? sdbi_register(SDBI_FLAGS) : sdbi_constant(0),
              sdbi_constant(ending));
    outcomes_add(insn, sdbi_after(insn), row, sdbi_variable(&repeat_outcome));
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
        add_count(sdbi_on_taken(insn), row, INDIRECTS);
        outcomes_add_target(insn, row);
    } else if (sdbi_insn_repeat_mask(insn) != 0) {
        watch_repeat(insn, row);
    } else if (has_retry(insn)) {
        add_count(sdbi_after(insn), row, CONDITIONALS);
        outcomes_add(insn, sdbi_after(insn), row, sdbi_constant(false));
    }
}
