/* A description of a processor: this host's, or the one that a recorded program saw. */
#ifndef OS_PROCESSOR_H
#define OS_PROCESSOR_H

#include "slice/contract/machine.h"
#include <stdbool.h>
#include <stdint.h>

#include <glib.h>

/* cpu_model.c: the processor that the program is shown when cpuid is trapped. */

#define LEAF_EXTENDED 0x80000000U

struct cpuid_answer {
    uint32_t eax, ebx, ecx, edx;
};

/* `level` is -cpu's, or 0 for the host's own processor without what cannot be replayed. The
 * answer is the same on every core. */
struct cpuid_answer cpu_model_answer(unsigned level, uint32_t leaf, uint32_t subleaf);

struct cpuid_answer cpu_model_ask_host(uint32_t leaf, uint32_t subleaf);

/* Whether the answer depends on ecx, for a leaf that the processor defines. */
bool cpu_model_has_subleaves(uint32_t leaf);

bool cpu_model_fits_host(unsigned level);

/* The host's brand string. */
const char *cpu_model_host_name(void);

/* quirks.c: what -cpu cannot make alike on all hosts. A set of quirks has a bit for each. */

enum quirk {
    QUIRK_RCP, /* the results of these differ in their last bits */
    QUIRK_RSQRT,
    QUIRK_F2XM1,
    QUIRK_FYL2X,
    QUIRK_FYL2XP1,
    QUIRK_FPATAN,
    QUIRK_FPTAN,
    QUIRK_FSIN,
    QUIRK_FCOS,
    QUIRK_FSINCOS,
    QUIRK_XSAVE,    /* its image differs */
    QUIRK_FSGSBASE, /* these a host may lack, and a program may use them without asking cpuid */
    QUIRK_AVX512,
    QUIRK_COUNT,
};

const char *quirk_name(enum quirk quirk);

/* Hosts on which the quirk makes no difference give the same number. */
uint64_t quirk_measure(enum quirk quirk);

/* The quirks that a program uses if it runs such an instruction, or has such registers. */
uint32_t quirks_of_mnemonic(const char *mnemonic);
uint32_t quirks_of_vectors(const struct vector_state *vectors);

/* processor.c */

enum {
    FEATURE_WORDS = 6,
    VECTOR_COMPONENTS = 8,
};

/* Where XSAVE's standard form keeps each component. */
struct vector_layout {
    uint64_t enabled; /* XCR0 */
    uint32_t offsets[VECTOR_COMPONENTS], sizes[VECTOR_COMPONENTS];
};

struct recorded_answer {
    uint32_t leaf, subleaf;
    struct cpuid_answer answer;
};

/* What fxsave stores beside the registers. */
struct legacy_save {
    uint32_t mxcsr_mask; /* 0 in an older recording */
    bool skips_padding;  /* of the x87's registers, which others clear */
};

struct legacy_save processor_try_fxsave(void);

struct processor {
    char *name, *vendor; /* the real ones */
    unsigned level;      /* of -cpu, or 0 */
    uint32_t signature;  /* the real one; 0 in an older recording */
    struct legacy_save fxsave;
    uint32_t measured; /* the quirks that `measures` has: all under -cpu */
    uint64_t measures[QUIRK_COUNT];
    uint32_t features[FEATURE_WORDS];
    struct vector_layout layout;
    GArray *answers; /* struct recorded_answer; empty if the kernel trapped every cpuid */
};

/* Where the kernel does not trap cpuid, call on the core that affinity_pin_tracer chose. */
struct processor processor_of_host(unsigned level, bool traps_cpuid);
void processor_free(struct processor *processor);

/* The struct recorded_answers of the present core; and those of one core that another does not
 * give, as struct core_answers. The caller frees both. */
GArray *processor_ask_everything(void);
GArray *processor_find_differences(const GArray *answers, const GArray *usual);

/* NULL if `host` can replay what ran on `recorded`. Else the reason, which follows "this
 * processor" and which the caller frees. */
char *processor_explain_misfit(const struct processor *recorded, const struct processor *host);

/* Those of the `quirks` in which this host differs, as "a, b"; or NULL. The caller frees it. */
char *processor_list_quirks(const struct processor *recorded, uint32_t quirks);

bool processor_is_same_model(const struct processor *a, const struct processor *b);

/* False if the recording lacks that answer. */
bool processor_answer(const struct processor *processor, uint32_t leaf, uint32_t subleaf,
                      struct cpuid_answer *answer);

/* Moves each register component to where `to` has it, and drops the rest, such as PKRU: xrstor
 * faults on an image that names a component which the host lacks. */
void processor_convert_vectors(const struct vector_layout *from, const struct vector_layout *to,
                               uint8_t image[sizeof(struct vector_state)]);

/* self_traps.c: the tracer traps rdtsc and cpuid in itself, as it does in the program. */
void self_traps_init(bool with_cpuid);

/* This is cheap when it changes nothing. If the tracer runs a trapped instruction all the same,
 * the traps turn themselves off. Turn them off before a fork, or the child inherits them. */
void self_traps_set(bool on);

/* The time stamp counter, worked out from a clock. It never goes back. */
uint64_t self_traps_timestamp(void);

enum {
    TIMESTAMP_RATE_SHIFT = 30,
};

/* How that is done: from one reading of both the counter and CLOCK_MONOTONIC_RAW. */
struct timestamp_scale {
    uint64_t ticks, ns;
    uint64_t rate; /* ticks in a nanosecond, shifted left */
    uint64_t valid_ns;
};

struct timestamp_scale self_traps_scale(void);

/* Returns false if the scale is too old. */
static inline bool timestamp_extrapolate(const struct timestamp_scale *scale, uint64_t ns,
                                         uint64_t *ticks)
{
    *ticks = scale->ticks + ((ns - scale->ns) * scale->rate >> TIMESTAMP_RATE_SHIFT);
    return ns - scale->ns < scale->valid_ns;
}

/* Notes a value that the program has been given, and returns the highest so far. */
uint64_t self_traps_note_timestamp(uint64_t ticks);

#endif
