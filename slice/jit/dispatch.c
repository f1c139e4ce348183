/* The dispatcher: finds or translates the next block, enters it, and deals with the exit. */
#include "slice/jit/actions/copies.h"
#include "slice/jit/engine.h"
#include "slice/jit/lru/lru.h"
#include "slice/jit/lru/tally.h"
#include "slice/x86/xstate.h"
#include "tools/base/clock.h"

#include <stdatomic.h>
#include <sys/param.h>

enum {
    GROWTH_PER_DELIVERY = 16,
    BLOCKS_WORTH_FREEING = 1 << 15, /* some 24 MB */
    ENTRIES_PER_TIMING = 127,
    OUTDATINGS_PER_FLUSH = 16,
};

static void note_hot_block(struct jit *jit, struct exit exit)
{
    struct cache *cache = &jit->translator.cache;
    struct translation *translation = cache_find_translation(cache, exit.branch);
    if (jit->translator.traits.counts_down) /* the block starts anew */
        cache->context->countdowns[0] += translation->length;
    deliver_counts_of(jit, translation);
    if (!tier2_may_be_due(jit->tier2))
        return;
    deliver_pending(jit);
    if (!tier2_is_due(jit->tier2))
        return;
    engine_lift_probe(jit);
    tier2_rebuild(jit->tier2);
}

static void reinstrument_if_asked(struct jit *jit)
{
    struct cache *cache = &jit->translator.cache;
    if (jit->reinstrumentations == runtime.reinstrumentations)
        return;
    jit->reinstrumentations = runtime.reinstrumentations;
    LOG(LOG_JIT, "invalidated all blocks, to instrument them anew");
    bool has_tags = false;
    UT_FOREACH (struct block, block, &cache->blocks) {
        has_tags |= block->tag != 0;
        if (block->body != 0)
            cache_drop(cache, block);
    }
    jit->blocks_outdated += has_tags;
    code_pages_forget_dormant(cache);
    tier2_note_drops(jit->tier2);
}

/* A tool may read its deferred sums when it instruments, so they must not fall far behind. */
static void freshen_sums(struct jit *jit)
{
    size_t before = jit->translations_delivered;
    if (jit->translator.has_deferred &&
        utarray_len(&jit->translator.cache.translations) > before + before / GROWTH_PER_DELIVERY)
        deliver_pending(jit);
}

/* Whether the latest block has an action that may read sums which earlier blocks defer. */
static bool has_outlived_deferring(const struct translator *t)
{
    return t->has_deferred && !t->defers_sums;
}

static bool must_give_memory_back(const struct cache *cache)
{
    return runtime.lacks_memory != NULL && *runtime.lacks_memory &&
           utarray_len(&cache->translations) > BLOCKS_WORTH_FREEING;
}

/* Translates the code at the pc, and links the exit `came_by` so that it is not taken again. */
static bool prepare_entry(struct jit *jit, struct exit came_by)
{
    struct translator *t = &jit->translator;
    struct cache *cache = &t->cache;
    guest_addr pc = cache->context->saved.registers.pc;
    const bool looks_up_first_tag =
        came_by.kind == EXIT_MISS && jit->tag != 0 && !cache->looks_up_tags;
    if (looks_up_first_tag)
        cache->looks_up_tags = t->checks_targets = true;
    /* A tool that instruments anew may use new tags, and so leave the old blocks behind. */
    cache->frees_lists = must_give_memory_back(cache);
    if (cache_is_full(cache) || cache->frees_lists || has_outlived_deferring(t) ||
        looks_up_first_tag || jit->blocks_outdated >= OUTDATINGS_PER_FLUSH) {
        engine_flush(jit);
        came_by.branch = 0;
    }
    reinstrument_if_asked(jit);
    freshen_sums(jit);
    if (came_by.kind == EXIT_LINK && came_by.branch != 0 &&
        translate_over_jump(t, pc, jit->tag, came_by.branch))
        came_by.branch = 0;
    struct block *block = translate_block(t, pc, jit->tag, came_by.kind == EXIT_MISS);
    if (block == NULL)
        return false;
    if (came_by.kind == EXIT_MISS) {
        cache_set_pad(cache, pc, jit->tag, block->pad);
        t->counters->lookup_misses++;
    } else if (came_by.branch != 0) {
        patch_branch(cache_code(cache, came_by.branch), cache_code(cache, block->entry));
        t->counters->exits_linked++;
    }
    engine_maintain_probe(jit);
    cache->context->resume_address = engine_find_way_in(jit, block);
    return true;
}

/* Reading the clock takes a system call, so only a sample is timed. In a direct run it would be the
 * proxy's clock. */
static bool prepare_and_time_entry(struct jit *jit, struct exit came_by)
{
    if (jit->translator.is_direct || ++jit->entries % ENTRIES_PER_TIMING != 0)
        return prepare_entry(jit, came_by);
    uint64_t earlier = clock_ns(CLOCK_THREAD_CPUTIME_ID), start = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    bool is_ready = prepare_entry(jit, came_by);
    uint64_t taken = clock_ns(CLOCK_THREAD_CPUTIME_ID) - start;
    jit->translator.counters->translation_ns +=
        (taken - MIN(taken, start - earlier)) * ENTRIES_PER_TIMING;
    return is_ready;
}

static uint64_t find_xsave_size(enum access_shape shape, guest_addr image, uint32_t requested)
{
    uint64_t form = 0; /* xrstor reads what the image's own header says is there */
    if (shape == SHAPE_XRSTOR && sdbi_read(image + XSAVE_COMPACTED, &form, sizeof form) > 0 &&
        form >> 63)
        return xstate_image_size((uint32_t)form, true);
    return xstate_image_size(requested, shape == SHAPE_XSAVEC);
}

static void take_batch(sdbi_context *saved, struct exit exit)
{
    runtime_deliver_records(saved, exit.detail);
    if (exit.cursor != NO_REGISTER)
        saved->registers.gpr[exit.cursor] = (uint64_t)saved->cursors[exit.detail];
}

static void serve(struct jit *jit, struct exit exit)
{
    struct jit_context *context = jit->translator.cache.context;
    jit->served_pc = exit.pc;
    jit->served = exit;
    if (exit.kind == EXIT_CALL)
        context->service_value = runtime_call(context->service_value, context->arguments);
    else if (exit.kind == EXIT_CALLED)
        copies_extend(&jit->translator.cache);
    else if (exit.kind == EXIT_BATCH)
        take_batch(&context->saved, exit);
    else if (exit.kind == EXIT_LRU && tally_has_request())
        tally_serve();
    else if (exit.kind == EXIT_LRU)
        runtime.reinstrumentations += lru_serve();
    else
        context->service_value = find_xsave_size(exit.detail, context->operand_address,
                                                 (uint32_t)context->service_value);
    jit->served_pc = 0;
    runtime.wants_engine = false;
    jit->services++;
}

/* A block that runs in pieces cannot be left for another thread. */
static bool must_halt(const struct jit *jit)
{
    return jit->wants_halt != NULL && *jit->wants_halt && jit->split.origin == 0 &&
           jit->past_mark == 0;
}

static struct exit take_exit(struct cache *cache)
{
    INVARIANT(cache->context->exit_index < utarray_len(&cache->exits));
    struct exit exit =
        *(const struct exit *)_utarray_eltptr(&cache->exits, cache->context->exit_index);
    if (exit.kind == EXIT_MISS || exit.kind == EXIT_PROBE || exit.kind == EXIT_RETAG)
        exit.tag = cache->context->exit_tag;
    cache->context->exit_tag = 0;
    return exit;
}

/* Runs from the resume address, serving actions, until another exit or until the slice must end. */
static struct exit enter(struct jit *jit)
{
    struct cache *cache = &jit->translator.cache;
    if (jit->translator.traits.has_lrus)
        lru_attach(cache);
    jit->straggler = (struct straggler){0};
    for (;;) {
        code_map_let_engine_read(&jit->translator.map, false);
        tally_load_map(cache->context);
        jit->in_cache = true;
        jit_enter(cache->context);
        jit->in_cache = false;
        atomic_signal_fence(memory_order_seq_cst);
        halts_lift(jit);
        code_map_let_engine_read(&jit->translator.map, true);
        struct exit exit = take_exit(cache);
        if (exit.kind == EXIT_RETAG) {
            account_for_leaving(jit, exit.branch - 1, exit.pc, false, false);
            return (struct exit){.kind = EXIT_LINK, .pc = exit.pc, .tag = exit.tag};
        }
        if (exit.kind == EXIT_CHANGE || exit.kind == EXIT_MISS) {
            if (!changes_serve(jit, &exit))
                return exit;
        } else if (exit.kind < EXIT_CALL) {
            return exit;
        } else {
            serve(jit, exit);
        }
        const code_offset site = exit.kind == EXIT_LRU ? lru_find_caller(cache) : exit.branch - 1;
        if (jit->translator.is_direct) { /* the program goes on, so its block must end first */
            runtime.reinstrumentations += runtime.ended;
        } else if ((runtime.ended || jit->interrupted) && exit.kind != EXIT_XSAVE_SIZE) {
            account_for_leaving(jit, site, exit.pc, exit.completed, false);
            return exit;
        }
        if (jit->reinstrumentations != runtime.reinstrumentations)
            tier2_prepare_to_leave(jit->tier2, site, &jit->straggler);
        reinstrument_if_asked(jit);
        cache->context->resume_address = cache_code(cache, exit.branch);
        if (must_halt(jit))
            halts_lay(jit, site + 1);
    }
}

struct jit_stop jit_run_with_events(struct jit *jit, struct event_offer *offer)
{
    jit->translator.cache.context->offer = *offer;
    struct jit_stop stop = jit_run(jit);
    *offer = jit->translator.cache.context->offer;
    jit_withdraw_events(jit);
    jit->translator.counters->events_passed_inline += offer->passed;
    return stop;
}

void jit_withdraw_events(struct jit *jit)
{
    jit->translator.cache.context->offer.kinds = 0;
}

void jit_finish_instruction(struct jit *jit)
{
    struct cache *cache = &jit->translator.cache;
    if (jit->actions_after == 0)
        return;
    guest_addr pc = cache->context->saved.registers.pc;
    cache->context->resume_address = cache_code(cache, jit->actions_after);
    jit->actions_after = 0;
    struct exit exit = enter(jit); /* a changing routine may go on elsewhere */
    cache->context->saved.registers.pc = exit.kind == EXIT_LINK ? exit.pc : pc;
}

static struct jit_stop run_to_stop(struct jit *jit)
{
    struct translator *t = &jit->translator;
    struct jit_context *context = t->cache.context;
    struct exit exit = {.kind = EXIT_LINK};
    changes_catch_up(jit);
    while (!jit->interrupted && !runtime.ended) {
        if (runtime.raised.number != 0)
            return (struct jit_stop){.kind = STOP_RAISED};
        if (must_halt(jit) && !pieces_lead_to_halt(jit))
            return (struct jit_stop){.kind = STOP_HALT};
        if (jit->past_mark != 0) {
            context->resume_address = cache_code(&t->cache, jit->past_mark);
            jit->past_mark = 0;
        } else if (jit->split.origin != 0) {
            if (!pieces_prepare(jit))
                return (struct jit_stop){.kind = STOP_COUNTDOWN};
        } else if (!prepare_and_time_entry(jit, exit)) {
            return (struct jit_stop){.kind = STOP_UNTRANSLATABLE, .obstacle = t->bb.obstacle};
        } else if (has_outlived_deferring(t)) {
            continue;
        }
        exit = enter(jit);
        context->saved.registers.pc = exit.pc;
        jit->tag = exit.tag;
        switch (exit.kind) {
        case EXIT_MISS:
            context->saved.registers.pc = context->indirect_target;
            break;
        case EXIT_STALE:
            LOG(LOG_JIT, "invalidated block %#" PRIx64 ", which the program rewrote", exit.pc);
            cache_drop(&t->cache, cache_find_block(&t->cache, exit.pc, exit.tag));
            t->counters->blocks_invalidated++;
            break;
        case EXIT_INSTRUCTION:
            jit->last_instruction = exit.branch - 1;
            if (is_trapped_by_program(jit, exit))
                return account_for_fault(jit);
            jit->actions_after = exit.has_actions_after ? exit.branch : 0;
            return (struct jit_stop){.kind = STOP_INSTRUCTION,
                                     .flow = exit.detail,
                                     .address = context->operand_address,
                                     .overwritten = context->overwritten};
        case EXIT_MARK:
            jit->past_mark = exit.branch;
            return (struct jit_stop){.kind = STOP_MARK, .mark = exit.detail};
        case EXIT_COUNTDOWN:
            if (pieces_on_countdown(jit, exit))
                return (struct jit_stop){.kind = STOP_COUNTDOWN};
            break;
        case EXIT_HOT:
            note_hot_block(jit, exit);
            exit.branch = 0;
            break;
        case EXIT_SPIN:
            return (struct jit_stop){.kind = STOP_SPIN};
        case EXIT_PROBE:
            return engine_stop_at_probe(jit);
        case EXIT_HALT:
            halts_take(jit);
            break;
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

struct jit_stop jit_run(struct jit *jit)
{
    const bool follows_tags = jit->translator.traits.follows_tags;
    jit->tag = follows_tags ? tags_resume(jit_registers(jit)) : 0;
    jit->blocks_past_halt = 0;
    const struct jit_stop stop = run_to_stop(jit);
    if (follows_tags)
        tags_note_stop(jit_registers(jit), jit->tag);
    return stop;
}
