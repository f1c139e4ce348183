#include "slice/replay/base/variants.h"

#include "slice/plan/instrument.h"
#include "slice/plan/program/runtime.h"
#include "tools/sdk/lru.h"

#include <stdlib.h>
#include <string.h>

struct variant_sums variant_sums;

static struct {
    uint8_t *arenas;
    struct slice_counters *counters;
    const struct sdbi_tool *tools[VARIANTS];
    struct jit *jits[VARIANTS];  /* made when they are first wanted */
    struct jit *begun[VARIANTS]; /* those that have begun in this slice; the others are NULL */
    enum variant current;
    bool careful, is_debug_replay, is_debugged_directly;
    const volatile uint32_t *wants_halt;
} variants;

static void add_for_block(sdbi_block *block, uint64_t *sum, uint64_t for_each_instruction)
{
    sdbi_count(sdbi_before(sdbi_block_insn(block, 0)), sum,
               sdbi_block_length(block) * for_each_instruction);
}

static void count_block(sdbi_block *block)
{
    add_for_block(block, &variant_sums.instructions, 1);
}

static void instrument_with_checksum(sdbi_block *block)
{
    add_for_block(block, &variant_sums.checksum, windows_checksum_of(sdbi_block_origin(block)));
    if (variants.tools[VARIANT_TOOL]->instrument != NULL)
        variants.tools[VARIANT_TOOL]->instrument(block);
}

/* The tool's plain JIT gets the last, where the first LRU has the shortest code. */
static uint8_t *find_arena(enum variant variant)
{
    return variants.arenas + (VARIANTS - 1 - variant) * JIT_ARENA_BYTES;
}

static struct jit *make_jit(enum variant variant)
{
    static const struct jit_traits traits[VARIANTS] = {
        [VARIANT_TOOL_COUNTDOWN] = {.counts_down = true, .stops_at[MARK_STOP] = true},
        [VARIANT_COUNT] = {.stops_at = {true, true}},
        [VARIANT_COUNTDOWN] = {.counts_down = true,
                               .keeps_to_tier1 = true,
                               .stops_at = {true, true}},
    };
    struct jit_traits own = traits[variant];
    own.keeps_flags = variants.is_debug_replay;
    if (variant == VARIANT_TOOL_COUNTDOWN && variants.is_debugged_directly)
        own.keeps_flags = own.keeps_to_tier1 = own.stops_at[MARK_START] = true;
    own.follows_tags = variant <= VARIANT_TOOL_COUNTDOWN || variants.is_debug_replay;
    own.has_lrus = lru_count > 0 && own.follows_tags;
    if (variants.jits[variant] == NULL)
        variants.jits[variant] =
            jit_create(find_arena(variant), variants.tools[variant], own, variants.counters);
    return variants.jits[variant];
}

bool variants_init(uint8_t *arenas, const struct sdbi_tool *tool, const struct windows *windows,
                   struct slice_counters *counters)
{
    static const struct sdbi_tool counter = {.instrument = count_block}, nothing;
    static struct sdbi_tool with_checksums;
    with_checksums = *tool;
    with_checksums.instrument = instrument_with_checksum;
    instrument_images_with(tool);
    variants.arenas = arenas;
    variants.counters = counters;
    variants.tools[VARIANT_TOOL] = tool;
    variants.tools[VARIANT_TOOL_COUNTDOWN] = windows->has_checksums ? &with_checksums : tool;
    variants.tools[VARIANT_COUNT] = &counter;
    variants.tools[VARIANT_COUNTDOWN] = &nothing;
    return make_jit(VARIANT_TOOL) != NULL;
}

void variants_debug_with(const struct sdbi_tool *tool)
{
    variants.tools[VARIANT_COUNTDOWN] = tool;
    variants.is_debug_replay = true;
    instrument_images_with(NULL);
}

void variants_debug_directly_with(const struct sdbi_tool *tool)
{
    variants.tools[VARIANT_TOOL_COUNTDOWN] = tool;
    variants.is_debugged_directly = true;
}

static void make_current(enum variant variant)
{
    struct jit *jit = make_jit(variant);
    if (jit == NULL)
        abort();
    variants.current = variant;
    if (variants.begun[variant] != NULL)
        return;
    variants.begun[variant] = jit;
    jit_registers(jit)->pc = 0; /* so that a crash reports no stale pc */
    jit_set_direct(jit, variants.wants_halt);
    jit_begin(jit, variants.careful);
}

void variants_run_directly(const volatile uint32_t *wants_halt)
{
    variants.wants_halt = wants_halt;
}

void variants_begin(enum variant first, bool careful)
{
    variant_sums = (struct variant_sums){0};
    variants.careful = careful;
    make_current(first);
}

void variants_end(void)
{
    for (enum variant variant = 0; variant < VARIANTS; variant++) {
        if (variants.begun[variant] != NULL) {
            jit_end(variants.jits[variant]);
            variant_sums.spun += jit_take_spun(variants.jits[variant]);
        }
        variants.begun[variant] = NULL;
    }
}

void variants_switch(enum variant variant)
{
    struct jit *from = variants_jit();
    if (variant == variants.current)
        return;
    make_current(variant);
    jit_take_over(variants_jit(), from);
}

void variants_load_state(const struct state_record *state)
{
    *variants_registers() = state->registers;
    variants_registers()->flags &= FLAGS_PROGRAM;
    *jit_vectors(variants_jit()) = state->vectors;
}

struct jit *variants_jit(void)
{
    return variants.jits[variants.current];
}

enum variant variants_current(void)
{
    return variants.current;
}

struct jit *variants_tools_jit(void)
{
    struct jit *jit = variants.begun[VARIANT_TOOL_COUNTDOWN];
    return jit != NULL ? jit : variants_jit();
}

const sdbi_context *sdbi_current_context(void)
{
    return runtime.has_program ? jit_context(variants_jit()) : NULL;
}

void sdbi_deliver_counts(void)
{
    for (enum variant variant = VARIANT_TOOL; variant <= VARIANT_TOOL_COUNTDOWN; variant++) {
        if (variants.begun[variant] != NULL)
            jit_deliver_all(variants.jits[variant]);
    }
}

void sdbi_deliver_records(void)
{
    if (variants_tools_jit() != NULL)
        jit_deliver_records(variants_tools_jit());
}

const void *sdbi_buffer_waiting(const sdbi_buffer *buffer, size_t *count)
{
    const uint8_t *cursor = jit_context(variants_tools_jit())->cursors[buffer - buffers];
    const size_t size = (uint64_t)cursor % BUFFER_STRIDE;
    *count = size / buffer->record_size;
    return cursor - size;
}

void variants_each_used(void (*take)(struct range range))
{
    for (size_t arena = 0; arena < VARIANTS; arena++) {
        for (enum variant variant = 0; variant < VARIANTS; variant++) {
            if (variants.jits[variant] != NULL &&
                find_arena(variant) == variants.arenas + arena * JIT_ARENA_BYTES)
                jit_each_used(variants.jits[variant], take);
        }
    }
}

void variants_forget(void)
{
    memset(variants.jits, 0, sizeof variants.jits);
}

void variants_write_perf_map(void)
{
    jit_write_perf_map(variants.begun, VARIANTS);
}
