#include "slice/jit/draft.h"

#include <sys/param.h>

/* Decodes at draft->code.end, which lies in `region`. Returns what prevents that, or NULL. */
static const char *decode_next(struct draft *draft, const struct code_map *map,
                               const struct region *region)
{
    guest_addr pc = draft->code.end;
    const struct region *following = NULL;
    if (region->range.end - pc < INSTRUCTION_MAX_BYTES)
        following = code_map_find(map, region->range.end);
    uint64_t available = (following != NULL ? following : region)->range.end - pc;

    struct instruction *instruction = &draft->instructions[draft->length];
    if (!instruction_decode(instruction, pc, (const uint8_t *)pc,
                            MIN(available, INSTRUCTION_MAX_BYTES)))
        return "an instruction that the decoder does not know";
    if (instruction->flow == FLOW_NOT_REPLAYABLE)
        return instruction->mnemonic;

    draft->code.end = instruction_end(instruction);
    draft->length++;
    draft->is_volatile |= region_is_volatile(region);
    if (following != NULL && draft->code.end > region->range.end)
        draft->is_volatile |= region_is_volatile(following);
    return NULL;
}

void draft_decode(struct draft *draft, const struct code_map *map, guest_addr pc)
{
    draft->length = 0;
    draft->code = (struct range){pc, pc};
    draft->is_volatile = false;
    draft->obstacle = "memory that is not executable";
    const struct region *region = code_map_find(map, pc);
    while (region != NULL && draft->length < BLOCK_MAX_LENGTH) {
        draft->obstacle = decode_next(draft, map, region);
        if (draft->obstacle != NULL || draft_last(draft)->flow != FLOW_NEXT)
            return;
        /* A store may rewrite the very next instruction, which must then be checked anew. */
        if (draft->is_volatile && draft_last(draft)->writes_memory)
            return;
        if (draft->code.end >= region->range.end) {
            region = code_map_find(map, draft->code.end);
            if (region != NULL && region_is_volatile(region))
                return;
        }
    }
}

void draft_find_liveness(struct draft *draft, bool careful)
{
    uint16_t registers = 0, flags = 0;
    draft->dead_registers[draft->length] = draft->dead_flags[draft->length] = 0;
    for (size_t i = draft->length; i-- > 0;) {
        const struct instruction *instruction = &draft->instructions[i];
        if (!careful) {
            registers = (registers | instruction->registers_killed) & ~instruction->registers_read;
            flags = (flags | instruction->flags_killed) & ~instruction->flags_read;
        }
        registers &= ~draft->observed_registers[i];
        flags &= ~draft->observed_flags[i];
        draft->dead_registers[i] = registers & ~(1U << RSP);
        draft->dead_flags[i] = flags;
    }
}
