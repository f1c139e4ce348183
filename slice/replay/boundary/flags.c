/* Many instructions leave some status flags undefined, and processors set those differently. A
 * program never reads such a flag, so on another processor only the flags that it reads count. */
#include "slice/replay/boundary/compare.h"

#include "slice/plan/program/runtime.h"

enum {
    MOST_STEPS = 256,
};

struct path {
    guest_addr pc;
    uint16_t flags; /* that nothing has written so far */
};

/* Which of `flags` some path from `pc` reads. A path ends at a return or an indirect branch, across
 * which the ABI keeps no flags. */
static uint16_t find_read(guest_addr pc, uint16_t flags)
{
    struct path paths[MOST_STEPS + 2] = {{pc, flags}};
    uint16_t read = 0;
    for (size_t next = 0, count = 1; next < count && count <= MOST_STEPS; next++) {
        struct instruction step;
        if (!runtime_decode(paths[next].pc, &step))
            continue;
        read |= step.flags_read & paths[next].flags;
        const uint16_t left = paths[next].flags & ~step.flags_written & ~read;
        if (left == 0 || instruction_is_indirect(&step))
            continue;
        if (instruction_is_direct(&step))
            paths[count++] = (struct path){step.target, left};
        if (step.flow != FLOW_JUMP && step.flow != FLOW_CALL)
            paths[count++] = (struct path){instruction_end(&step), left};
    }
    return read;
}

/* An emulator's undefined flags may even depend on where its own blocks end. */
static bool are_steady_here(void)
{
    uint32_t joined = 0xc, split = 0xc;
    __asm__ volatile("add $4, %0; bt $0, %0; lahf" : "+a"(joined));
    __asm__ volatile("add $4, %0; jmp 1f; 1: bt $0, %0; lahf" : "+a"(split));
    return joined == split;
}

uint64_t flags_excused(const struct comparison *comparison, const struct registers *ours,
                       const struct registers *theirs)
{
    const uint16_t differing = (ours->flags ^ theirs->flags) & FLAGS_STATUS;
    if (differing == 0 || (!comparison->is_elsewhere && are_steady_here()))
        return 0;
    return differing & ~find_read(ours->pc, differing);
}
