#include "slice/core_cpuid.h"

#include "slice/slice.h"

#include <cpuid.h>
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

struct answer {
    uint64_t question; /* ecx above eax */
    uint32_t eax, ebx, ecx, edx;
    UT_hash_handle hh;
};

/* Kept, since moving to the core and back is slow. */
static struct answer *answers;

static void ask_core(int core, struct answer *answer)
{
    cpu_set_t before, only;
    CPU_ZERO(&only);
    CPU_SET(core, &only);
    if (sched_getaffinity(0, sizeof before, &before) != 0 ||
        sched_setaffinity(0, sizeof only, &only) != 0)
        slice_fail(OUTCOME_UNSUPPORTED, "it cannot move to CPU %d to repeat cpuid: %s", core,
                   strerror(errno));
    __cpuid_count((uint32_t)answer->question, answer->question >> 32, answer->eax, answer->ebx,
                  answer->ecx, answer->edx);
    sched_setaffinity(0, sizeof before, &before);
}

void core_cpuid_answer(int core, struct registers *registers)
{
    uint64_t question = registers->gpr[RCX] << 32 | (uint32_t)registers->gpr[RAX];
    struct answer *answer;
    HASH_FIND(hh, answers, &question, sizeof question, answer);
    if (answer == NULL) {
        answer = calloc(1, sizeof *answer);
        if (answer == NULL)
            abort();
        answer->question = question;
        ask_core(core, answer);
        HASH_ADD(hh, answers, question, sizeof question, answer);
    }
    registers->gpr[RAX] = answer->eax;
    registers->gpr[RBX] = answer->ebx;
    registers->gpr[RCX] = answer->ecx;
    registers->gpr[RDX] = answer->edx;
}
