/* The dispatcher: finds or translates the next block, enters it, and deals with the exit. */
#include "slice/instrument/images.h"
#include "slice/instrument/marks.h"
#include "slice/instrument/runtime.h"
#include "slice/jit/engine.h"
#include "slice/jit/xstate.h"
#include "slice/translate/probe.h"
#include "slice/weave/filters.h"

#include <asm/hwcap2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/param.h>
#include <time.h>

struct jit *jit_create(void *arena, const struct sdbi_tool *tool, struct jit_traits traits,
                       struct slice_counters *counters)
{
    struct jit *jit = xstate_layout()->enabled != 0 ? calloc(1, sizeof *jit) : NULL;
    if (jit == NULL)
        return NULL;
    struct translator *t = &jit->translator;
    t->tool = tool;
    t->traits = traits;
    t->counters = counters;
    t->has_actions = images_matter_to(tool);
    t->defers_sums = tool->defers_sums && !traits.counts_down;
    cache_init(&t->cache, arena);
    code_map_init(&t->map);
    struct jit_context *context = t->cache.context;
    context->vector_mask = xstate_layout()->registers;
    context->has_fsgsbase = (getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE) != 0;
    context->engine_fs_base = (uint64_t)__builtin_thread_pointer();
    context->default_mxcsr = DEFAULT_MXCSR;
    jit->express = express_create(t);
    return jit;
}

struct registers *jit_registers(struct jit *jit)
{
    return &jit->translator.cache.context->registers;
}

const sdbi_context *jit_context(const struct jit *jit)
{
    return (const sdbi_context *)jit->translator.cache.context;
}

struct vector_state *jit_vectors(struct jit *jit)
{
    return &jit->translator.cache.context->vectors;
}

void engine_flush(struct jit *jit)
{
    harvest_all(jit);
    cache_clear(&jit->translator.cache);
    code_map_clear(&jit->translator.map);
    express_forget(jit->express);
    jit->probe.installed = jit->probe.just_stopped = false;
    jit->past_mark = 0;
    jit->pieces = jit->translations_harvested = 0;
    jit->translator.has_deferred = false;
    jit->translator.counters->cache_flushes++;
}

void jit_mappings_changed(struct jit *jit, struct range range)
{
    struct translator *t = &jit->translator;
    code_map_reload(&t->map);
    filters_forget(t->cache.context);
    if (!t->checks_targets && code_map_has_aliases(&t->map)) {
        t->checks_targets = true;
        engine_flush(jit);
    }
    uint64_t dropped = code_map_drop_changed(&t->map, &t->cache, range);
    t->counters->blocks_invalidated += dropped;
    if (dropped > 0)
        express_note_drops(jit->express);
    images_note_change(&t->map);
    marks_note_change();
    jit->mapping_changes++;
}

void jit_begin(struct jit *jit, bool careful)
{
    struct translator *t = &jit->translator;
    jit->interrupted = false;
    jit->blocks_harvested = 0;
    jit->actions_after = 0;
    jit->expected_fault = 0;
    jit->past_mark = 0;
    jit->split.origin = 0;
    jit->mapping_changes = 0;
    jit_set_countdown(jit, 0);
    jit->counted_for = 0;
    if (careful != t->careful) {
        t->careful = t->checks_targets = careful;
        engine_flush(jit);
    }
    jit_mappings_changed(jit, (struct range){0, UINT64_MAX});
    express_review(jit->express);
}

void jit_take_over(struct jit *jit, struct jit *from)
{
    if (jit->mapping_changes != from->mapping_changes)
        jit_mappings_changed(jit, (struct range){0, UINT64_MAX});
    jit->mapping_changes = from->mapping_changes;
    *jit_registers(jit) = *jit_registers(from);
    *jit_vectors(jit) = *jit_vectors(from);
    jit->translator.cache.context->thread = from->translator.cache.context->thread;
    jit->expected_fault = from->expected_fault;
    jit->split = from->split;
    jit->past_mark = from->past_mark = 0;
    jit->probe.just_stopped = false;
    if (jit->probe.version == from->probe.version)
        return;
    if (jit->probe.pc != from->probe.pc)
        jit_remove_probe(jit);
    if (from->probe.wanted)
        jit_set_probe(jit, from->probe.pc, from->probe.tests);
    jit->probe.version = from->probe.version;
}

void jit_start_afresh(struct jit *jit)
{
    jit->past_mark = 0;
    jit->split.origin = 0;
}

bool jit_holds_code(const struct jit *jit, struct range range)
{
    return code_map_overlaps(&jit->translator.map, range);
}

void jit_set_probe(struct jit *jit, guest_addr pc, const struct probe_test tests[2])
{
    static uint64_t versions;
    jit->probe.version = ++versions;
    jit->probe.wanted = true;
    jit->probe.installed = false;
    jit->probe.pc = pc;
    memcpy(jit->probe.tests, tests, sizeof jit->probe.tests);
}

uint64_t jit_probe_flags(const struct jit *jit)
{
    const struct block *block = cache_find_block(&jit->translator.cache, jit->probe.pc);
    uint64_t live = block->node != 0    ? express_live_flags(jit->express, block)
                    : block->flags_live ? FLAGS_STATUS
                                        : 0;
    return (FLAGS_PROGRAM & ~FLAGS_STATUS) | live;
}

void engine_maintain_probe(struct jit *jit)
{
    struct translator *t = &jit->translator;
    struct block *block = jit->probe.wanted ? cache_find_block(&t->cache, jit->probe.pc) : NULL;
    if (block == NULL || block->body == 0 ||
        ((block->node != 0 || block->probed != 0) && jit->probe.installed))
        return;
    if (block->node != 0) {
        jit->probe.behind = express_set_probe(jit->express, block, jit->probe.tests);
    } else if (block->probed != 0 || translate_probed(t, block)) {
        uint8_t *probed = cache_code(&t->cache, block->probed);
        cache_redirect(&t->cache, block,
                       probe_write(&t->cache, probed, block->flags_live, jit->probe.tests));
        jit->probe.behind = probed;
    } else {
        cache_drop(&t->cache, block);
        return;
    }
    jit->probe.installed = true;
}

void jit_remove_probe(struct jit *jit)
{
    struct cache *cache = &jit->translator.cache;
    struct block *block = jit->probe.wanted ? cache_find_block(cache, jit->probe.pc) : NULL;
    if (block != NULL && block->body != 0 && block->node == 0)
        cache_redirect(cache, block, cache_code(cache, block->body));
    express_remove_probe(jit->express);
    memset(&jit->probe, 0, sizeof jit->probe);
}

void jit_review(struct jit *jit)
{
    harvest_all(jit);
    express_review(jit->express);
}

void jit_end(struct jit *jit)
{
    jit_remove_probe(jit);
    harvest_all(jit);
}

static struct jit_stop stop_at_probe(struct jit *jit)
{
    const struct block *block = cache_find_block(&jit->translator.cache, jit->probe.pc);
    if (block->node != 0)
        express_leave(jit->express, block);
    jit_registers(jit)->pc = jit->probe.pc;
    jit->probe.just_stopped = true;
    return (struct jit_stop){.kind = STOP_PROBE};
}

static void reinstrument_if_asked(struct jit *jit)
{
    struct cache *cache = &jit->translator.cache;
    if (jit->reinstrumentations == runtime.reinstrumentations)
        return;
    jit->reinstrumentations = runtime.reinstrumentations;
    struct block *block;
    ARRAY_FOREACH (block, &cache->blocks) {
        if (block->body != 0)
            cache_drop(cache, block);
    }
    express_note_drops(jit->express);
}

/* A tool may go by its sums in choosing what to instrument, so they must not fall far behind. */
static void freshen_sums(struct jit *jit)
{
    enum {
        GROWTH = 16
    };
    size_t before = jit->translations_harvested;
    if (jit->translator.has_deferred &&
        utarray_len(&jit->translator.cache.translations) > before + before / GROWTH)
        harvest_all(jit);
}

/* Whether the latest block has an action that may look at sums which others put off. */
static bool has_outlived_deferring(const struct translator *t)
{
    return t->has_deferred && !t->defers_sums;
}

/* Makes the code at the pc ready, and spares the engine the exit that it came by from now on. */
static bool prepare_entry(struct jit *jit, struct exit came_by)
{
    struct translator *t = &jit->translator;
    struct cache *cache = &t->cache;
    guest_addr pc = cache->context->registers.pc;
    if (cache_is_full(cache) || has_outlived_deferring(t)) {
        engine_flush(jit);
        came_by.branch = 0;
    }
    reinstrument_if_asked(jit);
    freshen_sums(jit);
    if (came_by.kind == EXIT_LINK && came_by.branch != 0 &&
        translate_over_jump(t, pc, came_by.branch))
        came_by.branch = 0;
    struct block *block = translate_block(t, pc, came_by.kind == EXIT_MISS);
    if (block == NULL)
        return false;
    if (came_by.kind == EXIT_MISS) {
        cache->lookup[(uint32_t)pc] = block->pad - cache_offset(cache, cache->miss_stub);
        t->counters->lookup_misses++;
    } else if (came_by.branch != 0) {
        patch_branch(cache_code(cache, came_by.branch), cache_code(cache, block->entry));
        t->counters->exits_linked++;
    }
    engine_maintain_probe(jit);
    bool skips_probe = jit->probe.just_stopped && jit->probe.installed;
    if (skips_probe && block->node != 0)
        express_come_back(jit->express, block);
    cache->context->resume_address =
        skips_probe ? jit->probe.behind : cache_code(cache, block->entry);
    jit->probe.just_stopped = false;
    return true;
}

static uint64_t read_cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* Reading the clock takes a system call, so only a sample is timed. */
static bool prepare_and_time_entry(struct jit *jit, struct exit came_by)
{
    enum {
        ONE_IN = 61
    };
    if (++jit->entries % ONE_IN != 0)
        return prepare_entry(jit, came_by);
    uint64_t earlier = read_cpu_ns(), start = read_cpu_ns();
    bool is_ready = prepare_entry(jit, came_by);
    uint64_t taken = read_cpu_ns() - start;
    jit->translator.counters->translation_ns += (taken - MIN(taken, start - earlier)) * ONE_IN;
    return is_ready;
}

typedef uint64_t any_routine(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                             uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

static uint64_t find_xsave_size(enum access_shape shape, guest_addr image, uint32_t requested)
{
    uint64_t form = 0; /* xrstor reads what the image's own header says is there */
    if (shape == SHAPE_XRSTOR && sdbi_read(image + XSAVE_COMPACTED, &form, sizeof form) > 0 &&
        form >> 63)
        return xstate_image_size((uint32_t)form, true);
    return xstate_image_size(requested, shape == SHAPE_XSAVEC);
}

static void serve(struct jit *jit, struct exit exit)
{
    struct jit_context *context = jit->translator.cache.context;
    const uint64_t *a = context->arguments;
    jit->served_pc = exit.pc;
    jit->served = exit;
    if (exit.kind == EXIT_CALL)
        context->service_value = ((any_routine *)context->service_value)(
            a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
    else if (exit.kind == EXIT_BATCH)
        harvest_buffer(jit, exit.detail);
    else
        context->service_value = find_xsave_size(exit.detail, context->operand_address,
                                                 (uint32_t)context->service_value);
    jit->served_pc = 0;
    jit->services++;
}

/* Runs from the resume address to an exit that is no service, unless the tool ends its slice. */
static struct exit enter(struct jit *jit)
{
    struct cache *cache = &jit->translator.cache;
    for (;;) {
        code_map_let_engine_read(&jit->translator.map, false);
        jit->in_cache = true;
        jit_enter(cache->context);
        jit->in_cache = false;
        code_map_let_engine_read(&jit->translator.map, true);
        struct exit exit =
            *(const struct exit *)_utarray_eltptr(&cache->exits, cache->context->exit_index);
        if (exit.kind < EXIT_CALL)
            return exit;
        serve(jit, exit);
        if ((runtime.ended || jit->interrupted) && exit.kind != EXIT_XSAVE_SIZE) {
            account_for_leaving(jit, exit.branch - 1, exit.completed, false);
            return exit;
        }
        reinstrument_if_asked(jit);
        cache->context->resume_address = cache_code(cache, exit.branch);
    }
}

void jit_finish_instruction(struct jit *jit)
{
    struct cache *cache = &jit->translator.cache;
    if (jit->actions_after == 0)
        return;
    guest_addr pc = cache->context->registers.pc;
    cache->context->resume_address = cache_code(cache, jit->actions_after);
    jit->actions_after = 0;
    enter(jit);
    cache->context->registers.pc = pc;
}

struct jit_stop jit_run(struct jit *jit)
{
    struct translator *t = &jit->translator;
    struct jit_context *context = t->cache.context;
    struct exit exit = {.kind = EXIT_LINK};
    while (!jit->interrupted && !runtime.ended) {
        if (jit->past_mark != 0) {
            context->resume_address = cache_code(&t->cache, jit->past_mark);
            jit->past_mark = 0;
        } else if (jit->split.origin != 0) {
            if (!pieces_prepare(jit))
                return (struct jit_stop){.kind = STOP_COUNTDOWN};
        } else if (!prepare_and_time_entry(jit, exit)) {
            return (struct jit_stop){.kind = STOP_UNTRANSLATABLE, .obstacle = t->draft.obstacle};
        } else if (has_outlived_deferring(t)) {
            continue;
        }
        exit = enter(jit);
        context->registers.pc = exit.pc;
        switch (exit.kind) {
        case EXIT_MISS:
            context->registers.pc = context->indirect_target;
            break;
        case EXIT_STALE:
            cache_drop(&t->cache, cache_find_block(&t->cache, exit.pc));
            t->counters->blocks_invalidated++;
            break;
        case EXIT_INSTRUCTION:
            if (is_trapped_by_program(jit, exit))
                return account_for_fault(jit);
            jit->actions_after = exit.has_actions_after ? exit.branch : 0;
            return (struct jit_stop){
                .kind = STOP_INSTRUCTION, .flow = exit.detail, .address = context->operand_address};
        case EXIT_MARK:
            jit->past_mark = exit.branch;
            return (struct jit_stop){.kind = STOP_MARK, .mark = exit.detail};
        case EXIT_COUNTDOWN:
            if (pieces_on_countdown(jit, exit))
                return (struct jit_stop){.kind = STOP_COUNTDOWN};
            break;
        case EXIT_PROBE:
            return stop_at_probe(jit);
        case EXIT_SIGNAL:
            if (jit->fault.signal != 0)
                return account_for_fault(jit);
            break;
        default:
            break;
        }
    }
    return (struct jit_stop){.kind = runtime.ended ? STOP_ENDED : STOP_INTERRUPTED};
}
