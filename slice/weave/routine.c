#include "slice/weave/routine.h"

#include "slice/decode/inspect.h"
#include "tools/sdk/tool.h"

#include <sys/param.h>
#include <uthash.h>

#define BIT(reg) ((uint64_t)1 << (reg))
#define CALLER_SAVED \
    (BIT(RAX) | BIT(RCX) | BIT(RDX) | BIT(RSI) | BIT(RDI) | BIT(R8) | BIT(R9) | BIT(R10) | BIT(R11))
#define LOW_VECTORS ((uint64_t)UINT16_MAX << SDBI_VECTOR0)
#define ALL_VECTORS (BIT(SDBI_MASK0) - BIT(SDBI_VECTOR0))
#define BEYOND_LIGHT (~(BIT(SDBI_VECTOR0 + 16) - 1) | BIT(SDBI_GS_BASE))

enum {
    REACHABLE_LIMIT = 2000, /* instructions */
};

struct known_routine {
    uint64_t address;
    struct routine routine;
    UT_hash_handle hh;
};

static struct known_routine *known_routines;

static bool decode_own(struct instruction *instruction, uint64_t address)
{
    return instruction_decode(instruction, address, (const uint8_t *)address,
                              INSTRUCTION_MAX_BYTES);
}

/* Returns false if it needs more saved than a light call saves. A string instruction would also
 * need the direction flag cleared. */
static bool take_in(struct routine *routine, const struct instruction *instruction)
{
    struct inspection seen = instruction_inspect(instruction);
    uint64_t used = seen.reads | seen.writes;
    bool is_ordinary = instruction->flow <= FLOW_CALL || instruction->flow == FLOW_RETURN ||
                       instruction->flow == FLOW_TRAP;
    routine->reads |= (uint16_t)seen.reads;
    routine->clobbers |= (uint16_t)(seen.writes & CALLER_SAVED);
    routine->vectors |= (uint16_t)(seen.writes >> SDBI_VECTOR0);
    routine->changes_flags |= !instruction->keeps_flags && instruction->flow == FLOW_NEXT;
    routine->computes_floats |= seen.computes_floats;
    routine->uses_thread_data |= (used & BIT(SDBI_FS_BASE)) != 0;
    return is_ordinary && !seen.is_string && !instruction->sets_segment_base &&
           !(used & BEYOND_LIGHT) && (seen.is_legacy_encoded || !(used & ALL_VECTORS));
}

static bool has_direct_target(const struct instruction *instruction)
{
    return instruction->flow >= FLOW_JUMP && instruction->flow <= FLOW_CALL;
}

static bool goes_on(const struct instruction *instruction)
{
    return instruction->flow != FLOW_JUMP && instruction->flow != FLOW_RETURN &&
           instruction->flow != FLOW_TRAP && strcmp(instruction->mnemonic, "ud2") != 0;
}

static void add_unless_listed(uint64_t *list, size_t *count, uint64_t address)
{
    for (size_t i = 0; i < *count; i++) {
        if (list[i] == address)
            return;
    }
    list[(*count)++] = address;
}

static bool take_in_all_reachable(struct routine *routine, uint64_t address)
{
    uint64_t reached[REACHABLE_LIMIT + 2] = {address};
    size_t count = 1;
    for (size_t i = 0; i < count; i++) {
        struct instruction instruction;
        if (count > REACHABLE_LIMIT || !decode_own(&instruction, reached[i]) ||
            !take_in(routine, &instruction))
            return false;
        if (has_direct_target(&instruction))
            add_unless_listed(reached, &count, instruction.target);
        if (goes_on(&instruction))
            add_unless_listed(reached, &count, instruction_end(&instruction));
    }
    return true;
}

static bool can_be_inlined(const struct instruction *instruction)
{
    if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_BRANCH)
        return instruction->target > instruction->pc;
    if (instruction->flow == FLOW_RETURN)
        return instruction->pop_bytes == 0;
    return instruction->flow == FLOW_NEXT && goes_on(instruction) &&
           !(instruction->registers_named & BIT(RSP));
}

/* Returns how many instructions the routine has, if it is simple enough; otherwise 0. */
static size_t decode_simple(struct instruction *code, uint64_t address)
{
    uint64_t furthest_target = 0;
    for (size_t length = 1; length <= ROUTINE_MAX_INLINED; length++) {
        struct instruction *last = &code[length - 1];
        if (!decode_own(last, address) || !can_be_inlined(last))
            return 0;
        if (has_direct_target(last))
            furthest_target = MAX(furthest_target, last->target);
        if (last->flow == FLOW_RETURN && furthest_target <= address)
            return length;
        address = instruction_end(last);
    }
    return 0;
}

static struct routine analyse(uint64_t address)
{
    struct routine routine = {.kind = ROUTINE_LIGHT};
    if (!take_in_all_reachable(&routine, address))
        return (struct routine){.kind = ROUTINE_OPAQUE};
    struct instruction code[ROUTINE_MAX_INLINED];
    if (routine.vectors == 0 && !routine.computes_floats && !routine.uses_thread_data)
        routine.length = decode_simple(code, address);
    if (routine.length > 0) {
        routine.kind = ROUTINE_INLINE;
        routine.code = tool_allocate(routine.length * sizeof *code);
        memcpy(routine.code, code, routine.length * sizeof *code);
    }
    return routine;
}

const struct routine *routine_analyse(uint64_t address)
{
    struct known_routine *known;
    HASH_FIND(hh, known_routines, &address, sizeof address, known);
    if (known == NULL) {
        known = tool_allocate(sizeof *known);
        known->address = address;
        known->routine = analyse(address);
        HASH_ADD(hh, known_routines, address, sizeof address, known);
    }
    return &known->routine;
}
