#include "slice/unjournalled.h"

#include "slice/boundary/noise.h"
#include "slice/slice.h"
#include "slice/source.h"

#include <cpuid.h>
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

struct answer {
    uint64_t question; /* ecx above eax */
    uint32_t words[4]; /* eax, ebx, ecx, edx */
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
    __cpuid_count((uint32_t)answer->question, answer->question >> 32, answer->words[0],
                  answer->words[1], answer->words[2], answer->words[3]);
    sched_setaffinity(0, sizeof before, &before);
}

/* The master was held to one core, which is asked again; or for CPUID_STORED, the recording is. */
static void answer_cpuid(int core, struct registers *registers)
{
    uint64_t question = registers->gpr[RCX] << 32 | (uint32_t)registers->gpr[RAX];
    struct answer *answer;
    HASH_FIND(hh, answers, &question, sizeof question, answer);
    if (answer == NULL) {
        answer = calloc(1, sizeof *answer);
        if (answer == NULL)
            abort();
        answer->question = question;
        if (core != CPUID_STORED)
            ask_core(core, answer);
        else if (!source_find_cpuid(question, answer->words))
            slice_fail(OUTCOME_UNSUPPORTED, "the recording lacks cpuid's leaf %#x, subleaf %#x",
                       (unsigned)question, (unsigned)(question >> 32));
        HASH_ADD(hh, answers, question, sizeof question, answer);
    }
    registers->gpr[RAX] = answer->words[0];
    registers->gpr[RBX] = answer->words[1];
    registers->gpr[RCX] = answer->words[2];
    registers->gpr[RDX] = answer->words[3];
}

static void answer_xgetbv(uint64_t stored_xcr0, struct registers *registers)
{
    if (stored_xcr0 != 0 && (uint32_t)registers->gpr[RCX] == 0) {
        registers->gpr[RAX] = (uint32_t)stored_xcr0;
        registers->gpr[RDX] = stored_xcr0 >> 32;
    }
}

bool unjournalled_finish(const struct job *job, struct jit *jit, const struct jit_stop *stop,
                         struct search *search)
{
    struct registers *registers = jit_registers(jit);
    if (stop->flow == FLOW_CPUID && job->cpuid_core != CPUID_JOURNALLED) {
        answer_cpuid(job->cpuid_core, registers);
    } else if (stop->flow == FLOW_READ_CONTROL) {
        answer_xgetbv(job->stored.xcr0, registers);
    } else if (stop->flow >= FLOW_SAVE_X87 && stop->flow <= FLOW_SAVE_IN_USE) {
        struct range stored = noise_mark(stop->flow, stop->address, registers);
        if (search != NULL)
            search_note_noise(search, stored);
    } else {
        return false;
    }
    jit_finish_instruction(jit);
    return true;
}
