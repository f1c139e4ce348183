/* The instructions that leave translated code, and of which the journal says nothing: saves of the
 * vector state, xgetbv, and a cpuid that was not trapped. */
#include "slice/replay/boundary/search.h"

#include "slice/replay/base/source.h"
#include "slice/replay/base/variants.h"
#include "slice/replay/boundary/poison.h"
#include "slice/x86/xstate.h"
#include "tools/base/invariant.h"
#include "tools/sdk/tool.h"

#include <cpuid.h>
#include <errno.h>
#include <sched.h>
#include <string.h>
#include <uthash.h>

struct answer {
    uint64_t question; /* ecx above eax */
    uint32_t words[4]; /* eax, ebx, ecx, edx */
    UT_hash_handle hh;
};

/* Answers are kept, since moving to another core and back is slow. */
static struct answer *answers;

/* From the journal's latest RECORD_CORE. */
static struct core_answer own_answers[CORE_ANSWERS_MAX];
static size_t own_count;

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

struct core_answer *unjournalled_change_core(size_t count)
{
    INVARIANT(count <= CORE_ANSWERS_MAX);
    own_count = count;
    return own_answers;
}

/* Asks the job's core, or with CPUID_STORED the recording, unless the master's core differs. */
static const uint32_t *find_words(int core, uint64_t question)
{
    for (const struct core_answer *own = own_answers; own < own_answers + own_count; own++) {
        if (own->leaf == (uint32_t)question &&
            (own->subleaf == question >> 32 || own->subleaf == ANY_SUBLEAF))
            return own->words;
    }
    struct answer *answer;
    HASH_FIND(hh, answers, &question, sizeof question, answer);
    if (answer == NULL) {
        answer = tool_allocate(sizeof *answer);
        answer->question = question;
        if (core != CPUID_STORED)
            ask_core(core, answer);
        else if (!source->find_cpuid(question, answer->words))
            slice_fail(OUTCOME_UNSUPPORTED, "the recording lacks cpuid's leaf %#x, subleaf %#x",
                       (unsigned)question, (unsigned)(question >> 32));
        HASH_ADD(hh, answers, question, sizeof question, answer);
    }
    return answer->words;
}

static void answer_cpuid(int core, struct registers *registers)
{
    const uint32_t *words =
        find_words(core, registers->gpr[RCX] << 32 | (uint32_t)registers->gpr[RAX]);
    registers->gpr[RAX] = words[0];
    registers->gpr[RBX] = words[1];
    registers->gpr[RCX] = words[2];
    registers->gpr[RDX] = words[3];
}

static void answer_xgetbv(uint64_t stored_xcr0, struct registers *registers)
{
    if (stored_xcr0 != 0 && (uint32_t)registers->gpr[RCX] == 0) {
        registers->gpr[RAX] = (uint32_t)stored_xcr0;
        registers->gpr[RDX] = stored_xcr0 >> 32;
    }
}

/* Makes the image of an fxsave as the recorded processor has left it. */
static void adapt_image(const struct stored_processor *recorded, const struct jit_stop *stop)
{
    static const uint8_t zeros[X87_REGISTER_BYTES];
    uint8_t *image = (uint8_t *)stop->address;
    const uint8_t *padding = recorded->padding == PADDING_KEPT ? stop->overwritten : zeros;
    if (recorded->mxcsr_mask != 0)
        memcpy(image + XSAVE_MXCSR_MASK, &recorded->mxcsr_mask, sizeof recorded->mxcsr_mask);
    if (recorded->padding == PADDING_AS_HERE)
        return;
    for (size_t at = X87_VALUE_BYTES; at < X87_REGISTER_BYTES; at += X87_SLOT_BYTES)
        memcpy(image + XSAVE_X87_REGISTERS + at, padding + at, X87_SLOT_BYTES - X87_VALUE_BYTES);
}

bool unjournalled_finish(const struct job *job, const struct jit_stop *stop, struct search *search)
{
    struct registers *registers = variants_registers();
    if (stop->flow == FLOW_CPUID && job->cpuid_core != CPUID_JOURNALLED) {
        answer_cpuid(job->cpuid_core, registers);
    } else if (stop->flow == FLOW_READ_CONTROL) {
        answer_xgetbv(job->stored.processor.xcr0, registers);
    } else if (stop->flow >= FLOW_SAVE_X87 && stop->flow <= FLOW_SAVE_IN_USE) {
        struct range stored = poison_image(stop->flow, stop->address, registers);
        if (stop->flow == FLOW_SAVE_LEGACY && stop->address != 0)
            adapt_image(&job->stored.processor, stop);
        if (search != NULL)
            search_note_poison(search, stored);
    } else {
        return false;
    }
    jit_finish_instruction(variants_jit());
    return true;
}
