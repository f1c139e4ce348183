/* A node's code, with a counter on each edge that has one:
 *
 *     pad:           the pad, if the node follows it
 *     far_entrance:  the first fetches, if near edges leave them out
 *     entrance:      EDGE_BODY
 *     body:          any countdown; instructions and actions; jcc, a push, or half a lookup
 *     body_end:      the other edge out, with a jump unless it falls into the next node
 *
 * An edge first has its actions, and then changes what is spilled to what its target has. The other
 * copies of a ring lie out of line, and leave by the same body_end.
 *
 * The writers of actions know only the cache's three emitters, so those are lent tier 2's areas.
 */
#include "slice/jit/actions/actions.h"
#include "slice/jit/cache/sequences.h"
#include "slice/jit/tier2/graph.h"

#include <stdlib.h>

/* If the branch takes this share of a node's runs, it should need no code of its own. */
#define COMMON_BRANCH_SHARE 0.3F

enum {
    CHAIN_ALIGNMENT = 16,
    /* A far operand makes an instruction of 6 bytes into one of 27. */
    MOST_GROWTH = 5,
    MOST_GROWTH_OF_ACTIONS = 2, /* over tier 1 */
    MOST_BYTES_AROUND_NODE = 384,
    COPY_AREA_BYTES = 256 << 10,
};

/* A branch to a node that may not be written yet. */
struct forward {
    uint8_t *displacement;
    const code_offset *target;
};

_Static_assert(TIER2_AREAS *COPY_AREA_BYTES < PROBE_AREA_BYTES, "the second test lies after them");

struct writer {
    struct tier2 *t2;
    struct cache *cache;
    struct action_writer *actions;
    struct emitter *e; /* the cache's `hot`, which has the current area */
    enum tier2_area area;
    struct emitter areas[TIER2_COLD + 1];
    struct cache lender; /* as it was */
    bool is_copy;
    struct forward *forwards; /* up to one with no target */
    size_t forward_count;
};

size_t code_bytes_needed(const struct block_summary *summary)
{
    size_t bytes = summary->has_actions
                       ? summary->code_bytes * (size_t)MOST_GROWTH_OF_ACTIONS
                       : summary->bytes * (size_t)(summary->is_verbatim ? 1 : MOST_GROWTH);
    return (bytes + MOST_BYTES_AROUND_NODE) * (is_tight_loop(summary) ? RING_COPIES : 1);
}

/* The areas lie `stride` apart. */
static void borrow_emitters(struct writer *w, struct tier2 *t2, uint8_t *first, size_t stride)
{
    struct translator *t = t2->translator;
    struct cache *cache = &t->cache;
    *w = (struct writer){t2, cache, &t->writer, &cache->hot, TIER2_MAIN, .lender = *cache};
    for (enum tier2_area area = TIER2_MAIN; area <= TIER2_COLD; area++)
        w->areas[area].at = first + area * stride;
    cache->hot = w->areas[TIER2_MAIN];
    cache->aside = w->areas[TIER2_ASIDE];
    cache->cold.at = first + TIER2_STUBS * stride;
    cache->next_literal = (uint64_t *)(first + TIER2_DATA * stride);
    cache->inlined_calls = t2->inlined_calls;
    t->writer = (struct action_writer){.cache = cache,
                                       .counters = t->counters,
                                       .checks_targets = t->checks_targets,
                                       .is_precise = t->is_direct,
                                       .is_direct = t->is_direct,
                                       .is_in_tier2 = true};
}

static void return_emitters(struct writer *w)
{
    struct cache *cache = w->cache;
    for (const struct forward *each = w->forwards; each->target != NULL; each++)
        patch_branch(each->displacement, cache_code(cache, *each->target));
    w->t2->inlined_calls = cache->inlined_calls;
    cache->hot = w->lender.hot;
    cache->aside = w->lender.aside;
    cache->cold = w->lender.cold;
    cache->next_literal = w->lender.next_literal;
    cache->inlined_calls = w->lender.inlined_calls;
}

static code_offset here(const struct writer *w)
{
    return cache_offset(w->cache, w->e->at);
}

static void go_to_area(struct writer *w, enum tier2_area area)
{
    w->areas[w->area] = *w->e;
    *w->e = w->areas[w->area = area];
}

static void note_positions(struct writer *w, code_offset positions[TIER2_COLD + 1])
{
    w->areas[w->area] = *w->e;
    w->areas[TIER2_ASIDE] = w->cache->aside;
    for (enum tier2_area area = TIER2_MAIN; area <= TIER2_COLD; area++)
        positions[area] = cache_offset(w->cache, w->areas[area].at);
}

static const uint64_t *find_count(const struct tier2 *t2, const struct edge *edge)
{
    return edge->counter != 0 ? &t2->translator->cache.tier2_counts[edge->counter] : NULL;
}

static uint16_t free_in(struct spills spills)
{
    return spills.spilled & (uint16_t) ~(spills.clock != NO_REGISTER ? REG_BIT(spills.clock) : 0);
}

static void emit_counter(const struct tier2 *t2, struct emitter *e, const struct edge *edge,
                         struct spills spills)
{
    const uint64_t *count = find_count(t2, edge),
                   *scratch = &t2->translator->cache.context->scratch[R11];
    if (count == NULL)
        return;
    if (flags_are_dead_on(t2, edge)) {
        emit_increment(e, count);
    } else if (free_in(spills) != 0) {
        emit_count_in(e, __builtin_ctz(free_in(spills)), count);
    } else {
        emit_store(e, scratch, R11);
        emit_count_in(e, R11, count);
        emit_load(e, R11, scratch);
    }
}

void code_emit_body_counter(const struct tier2 *t2, struct emitter *e, const struct node *node,
                            size_t copy)
{
    struct edge through = edges_of(t2, node)[EDGE_BODY];
    through.counter += (uint32_t)copy;
    emit_counter(t2, e, &through, spills_at(node));
}

uint8_t *code_emit_passage(struct tier2 *t2, struct emitter *e, struct spills from,
                           struct spills to, const uint8_t *target)
{
    struct cache *cache = &t2->translator->cache;
    const struct emitter hot = cache->hot;
    uint8_t *start = e->at;
    cache->hot = *e;
    spills_join(&(struct action_writer){.cache = cache, .spills = from}, to);
    emit_jump(&cache->hot, target);
    *e = cache->hot;
    cache->hot = hot;
    return start;
}

static struct spills spills_after(const struct tier2 *t2, const struct edge *edge)
{
    return edge->to != OUTSIDE ? spills_at(node_of(t2, edge->to)) : NO_SPILLS;
}

static void aim_at(struct writer *w, uint8_t *displacement, const code_offset *target)
{
    w->forwards[w->forward_count].displacement = displacement;
    w->forwards[w->forward_count++].target = target;
}

static void aim(struct writer *w, uint8_t *displacement, const struct node *node,
                enum edge_kind kind)
{
    const uint32_t to = edges_of(w->t2, node)[kind].to;
    if (to == OUTSIDE) {
        cache_link(w->cache, displacement, node_target(node, kind), node_target_tag(node, kind));
        return;
    }
    const struct node *target = node_of(w->t2, to);
    const bool is_near = kind >= EDGE_TAKEN && edge_is_near(node, target, target->near_bytes);
    aim_at(w, displacement, is_near ? &target->entrance : &target->far_entrance);
}

/* Those after an instruction that transfers no control are in the body. */
static bool has_actions_on(const struct writer *w, const struct node *node, enum edge_kind kind)
{
    return node->summary.has_actions && node->summary.flow != FLOW_NEXT && kind >= EDGE_TAKEN &&
           actions_exist_at(w->actions, kind == EDGE_TAKEN ? AT_TAKEN : AT_AFTER);
}

static void emit_edge(struct writer *w, const struct node *node, enum edge_kind kind, bool falls)
{
    const struct edge *edge = &edges_of(w->t2, node)[kind];
    if (has_actions_on(w, node, kind))
        actions_emit_after(w->actions, kind == EDGE_TAKEN ? AT_TAKEN : AT_AFTER);
    spills_move_to_edge(w->actions, flags_live_on(w->t2, edge));
    spills_join(w->actions, spills_after(w->t2, edge));
    emit_counter(w->t2, w->e, edge, w->actions->spills);
    if (!falls)
        aim(w, emit_jump(w->e, w->e->at), node, kind);
}

/* If bytes in a writable page had ended the block, it may now reach further. */
const struct basic_block *code_decode(struct tier2 *t2, const struct node *node)
{
    struct translator *t = t2->translator;
    bb_decode(&t->bb, &t->map, node->pc);
    while (t->bb.length > 0 && bb_last(&t->bb)->pc >= node->pc + node->summary.bytes)
        t->bb.length--;
    bb_observe_nothing(&t->bb);
    bb_find_liveness(&t->bb, false, FLAGS_STATUS);
    return &t->bb;
}

int code_emit_instruction(struct tier2 *t2, struct emitter *e, const struct node *node,
                          size_t index)
{
    struct translator *t = t2->translator;
    return relocate_instruction(e, t->cache.context->scratch, &t->bb.instructions[index],
                                t->bb.dead_registers[index] | free_in(spills_at(node)));
}

static const struct edge *find_likeliest_edge(const struct tier2 *t2, const struct node *node)
{
    const struct edge *edges = edges_of(t2, node);
    if (node->summary.flow != FLOW_BRANCH)
        return &edges[node->summary.flow == FLOW_NEXT ? EDGE_NEXT : EDGE_TAKEN];
    const enum edge_kind kind = layout_branching_edge(t2, node);
    return edges[kind].runs >= COMMON_BRANCH_SHARE * node->heat
               ? &edges[kind]
               : &edges[kind == EDGE_TAKEN ? EDGE_NEXT : EDGE_TAKEN];
}

/* Returns the node's plan, or NULL if it has no actions. */
static struct sdbi_block *begin_node(struct writer *w, const struct node *node)
{
    struct translator *t = w->t2->translator;
    w->actions->insn = NULL;
    w->actions->spills = spills_at(node);
    spills_move_to_edge(w->actions, FLAGS_STATUS);
    if (!node->summary.has_actions)
        return NULL;
    const struct translation *translation =
        _utarray_eltptr(&w->cache->translations, node->translation);
    code_decode(w->t2, node);
    struct sdbi_block *plan =
        plan_load(&t->bb, _utarray_eltptr(&w->cache->plans, translation->plan));
    bb_find_liveness(&t->bb, false, graph_find_flags_after(w->t2, node));
    w->actions->wanted = node_is_indirect(node)
                             ? spills_in_lookup(w->cache)
                             : spills_after(w->t2, find_likeliest_edge(w->t2, node));
    actions_begin_block(w->actions, plan);
    return plan;
}

static void emit_instructions(struct writer *w, const struct node *node, struct sdbi_block *plan)
{
    if (plan != NULL) {
        for (const struct sdbi_insn *insn = plan->insns; insn < plan->insns + plan->length;
             insn++) {
            actions_go_to(w->actions, insn);
            actions_emit_before(w->actions);
            if (insn->instruction->flow == FLOW_NEXT)
                actions_emit_instruction(w->actions, &(struct span){0});
        }
    } else if (node->summary.is_verbatim) {
        fault_sites_note_here(w->actions);
        emit_bytes(w->e, (const void *)node->pc, node->summary.straight_bytes);
    } else {
        const struct basic_block *bb = code_decode(w->t2, node);
        for (size_t i = 0; i < bb->length && bb->instructions[i].flow == FLOW_NEXT; i++) {
            const uint8_t *start = w->e->at;
            fault_sites_note(w->actions, start, code_emit_instruction(w->t2, w->e, node, i));
        }
    }
}

static void emit_countdown(struct writer *w, struct node *node, size_t copy)
{
    const struct translation *translation =
        _utarray_eltptr(&w->cache->translations, node->translation);
    struct exit exit =
        countdown_make_exit(block_of(w->t2, node), translation->length, node->live_flags != 0);
    exit.leaves_tier2 = true;
    const uint8_t *way_out = cache_add_exit(w->cache, exit), *start = w->e->at;
    if (node->spilled != 0)
        way_out = code_emit_passage(w->t2, &w->cache->cold, spills_at(node), NO_SPILLS, way_out);
    countdown_emit(w->cache, exit, way_out, copy);
    node->countdown_bytes = (uint8_t)(w->e->at - start);
}

/* The body is long enough to write a jump over. A conditional branch is left to be aimed. */
static void emit_body(struct writer *w, struct node *node, struct sdbi_block *plan, size_t copy)
{
    const struct block_summary *summary = &node->summary;
    const guest_addr last_pc = node->pc + summary->straight_bytes;
    const uint8_t *start = w->e->at;
    struct instruction last;
    if (w->t2->translator->traits.counts_down)
        emit_countdown(w, node, copy);
    emit_instructions(w, node, plan);
    if (summary->flow == FLOW_BRANCH) {
        if (plan != NULL)
            spills_join(w->actions, w->actions->wanted);
        emit_branch(w->e, summary->condition ^ (layout_branching_edge(w->t2, node) == EDGE_NEXT),
                    w->e->at);
    } else if (summary->flow == FLOW_CALL) {
        fault_sites_note_here(w->actions);
        transfer_push_return_address(w->cache, w->e, node->pc + summary->bytes);
    } else if (node_is_indirect(node) && plan != NULL) {
        actions_begin_lookup(w->actions, bb_last(plan->bb));
    } else if (node_is_indirect(node) &&
               instruction_decode(&last, last_pc, (const uint8_t *)last_pc,
                                  summary->bytes - summary->straight_bytes)) {
        actions_begin_lookup(w->actions, &last);
    }
    if (w->e->at - start < JUMP_BYTES)
        emit_nop(w->e, (size_t)(start + JUMP_BYTES - w->e->at));
}

static void emit_pad(struct writer *w, struct node *node)
{
    go_to_area(w, node->follows_its_pad ? TIER2_MAIN : TIER2_WARM);
    node->pad = here(w);
    transfer_begin_pad(w->cache, w->e, node->pc, w->t2->translator->checks_targets);
    w->actions->spills = spills_in_lookup(w->cache);
    emit_edge(w, node, EDGE_PAD, node->follows_its_pad);
    go_to_area(w, TIER2_MAIN);
}

static void emit_far_entrance(struct writer *w, struct node *node, const struct sdbi_block *plan,
                              bool is_in_line)
{
    go_to_area(w, is_in_line ? TIER2_MAIN : TIER2_WARM);
    node->far_entrance = here(w);
    actions_go_to(w->actions, plan->insns);
    touches_emit_first_fetches(w->actions, node->near_bytes);
    spills_move_to_edge(w->actions, node->live_flags);
    spills_join(w->actions, spills_at(node));
    if (!is_in_line)
        aim_at(w, emit_jump(w->e, w->e->at), &node->entrance);
    go_to_area(w, TIER2_MAIN);
}

/* Writes the rest of a ring. Returns the last copy's branch, which is left to be aimed. */
static uint8_t *emit_more_copies(struct writer *w, struct node *node, uint8_t *displacement)
{
    go_to_area(w, TIER2_WARM);
    for (size_t copy = 1; copy < layout_count_copies(w->t2, node); copy++) {
        patch_branch(displacement, w->e->at);
        code_emit_body_counter(w->t2, w->e, node, copy);
        node->more_bodies[copy - 1] = here(w);
        emit_body(w, node, NULL, copy);
        displacement = w->e->at - sizeof(int32_t);
        emit_jump(w->e, cache_code(w->cache, node->body_end));
    }
    go_to_area(w, TIER2_MAIN);
    return displacement;
}

static void emit_branching_edge(struct writer *w, struct node *node, enum edge_kind kind)
{
    const struct edge *edge = &edges_of(w->t2, node)[kind];
    const struct spills at_branch = w->actions->spills;
    uint8_t *displacement = w->e->at - sizeof(int32_t);
    if (edge->counter == 0 && !has_actions_on(w, node, kind) &&
        spills_agree(w->actions, spills_after(w->t2, edge))) {
        aim(w, emit_more_copies(w, node, displacement), node, kind);
        return;
    }
    go_to_area(w, edge->to != OUTSIDE ? TIER2_WARM : TIER2_COLD);
    patch_branch(displacement, w->e->at);
    emit_edge(w, node, kind, false);
    go_to_area(w, TIER2_MAIN);
    w->actions->spills = at_branch;
}

static void emit_edges_out(struct writer *w, struct node *node)
{
    enum edge_kind straight = node->summary.flow == FLOW_NEXT ? EDGE_NEXT : EDGE_TAKEN;
    if (node->summary.flow == FLOW_BRANCH) {
        enum edge_kind kind = layout_branching_edge(w->t2, node);
        emit_branching_edge(w, node, kind);
        straight = kind == EDGE_TAKEN ? EDGE_NEXT : EDGE_TAKEN;
    }
    if (node_is_indirect(node))
        transfer_finish_lookup(w->cache, w->e,
                               find_count(w->t2, &edges_of(w->t2, node)[EDGE_TAKEN]),
                               node->summary.taken_tag);
    else
        emit_edge(w, node, straight, straight == node->falls_by && !w->is_copy);
}

static void send_callers(struct writer *w, struct node *node)
{
    struct block *block = block_of(w->t2, node);
    go_to_area(w, TIER2_COLD);
    const bool needs_code = node->spilled != 0 || edges_of(w->t2, node)[EDGE_ENTRY].counter != 0;
    cache_redirect(w->cache, block,
                   needs_code ? w->e->at : cache_code(w->cache, node->far_entrance));
    w->actions->spills = NO_SPILLS;
    if (needs_code)
        emit_edge(w, node, EDGE_ENTRY, false);
    go_to_area(w, TIER2_MAIN);
    if (node->has_pad)
        cache_replace_pad(w->cache, block, block->pad, node->pad);
}

/* `before` is the node that falls into it, or NULL. */
static void emit_node(struct writer *w, struct node *node, const struct node *before)
{
    note_positions(w, node->starts);
    if (node->has_pad)
        emit_pad(w, node);
    struct sdbi_block *plan = begin_node(w, node);
    if (plan != NULL && node->near_bytes != 0)
        emit_far_entrance(w, node, plan,
                          before == NULL || !edge_is_near(before, node, node->near_bytes));
    else
        node->far_entrance = here(w);
    node->body_detours = cache_offset(w->cache, w->cache->aside.at);
    node->entrance = here(w);
    code_emit_body_counter(w->t2, w->e, node, 0);
    node->body = here(w);
    emit_body(w, node, plan, 0);
    node->body_end = here(w);
    emit_edges_out(w, node);
    send_callers(w, node);
    if (node->falls_by == EDGE_NONE)
        w->e->at += -(uintptr_t)w->e->at % CHAIN_ALIGNMENT;
}

static void provide_areas(const struct tier2 *t2)
{
    size_t bytes = 0;
    for (size_t i = 0; i < t2->node_count; i++)
        bytes += code_bytes_needed(&t2->nodes[i].summary);
    for (enum tier2_area area = TIER2_MAIN; area <= TIER2_DATA; area++)
        cache_provide(cache_tier2_area(&t2->translator->cache, area), bytes);
}

void code_write(struct tier2 *t2)
{
    struct cache *cache = &t2->translator->cache;
    provide_areas(t2);
    struct writer w;
    borrow_emitters(&w, t2, cache_tier2_area(cache, TIER2_MAIN), TIER2_AREA_BYTES);
    utarray_clear(&cache->fault_sites[true]);
    w.forwards = tool_allocate((t2->node_count * EDGE_KINDS + 1) * sizeof *w.forwards);
    const struct node *before = NULL;
    for (size_t i = 0; i < t2->node_count; i++) {
        struct node *node = &t2->nodes[t2->layout[i]];
        emit_node(&w, node, before);
        before = node->falls_by != EDGE_NONE ? node : NULL;
    }
    note_positions(&w, t2->ends);
    for (enum tier2_area area = TIER2_MAIN; area <= TIER2_COLD; area++)
        INVARIANT(w.areas[area].at <= cache_tier2_area(cache, area + 1));
    INVARIANT(cache->cold.at <= cache_tier2_area(cache, TIER2_DATA) &&
              (uint8_t *)cache->next_literal <= cache_tier2_area(cache, TIER2_PROBED));
    return_emitters(&w);
    free(w.forwards);
    t2->own_inlined_calls = utarray_len(&t2->inlined_calls);
}

/* With no actions, the spills at the body's end are the same, and so the edges can be shared. */
void code_write_copy(struct tier2 *t2, const struct node *node, size_t copy)
{
    struct cache *cache = &t2->translator->cache;
    struct forward forwards[EDGE_KINDS] = {0};
    struct writer w;
    borrow_emitters(&w, t2, probed_find_area(t2, node), COPY_AREA_BYTES);
    w.forwards = forwards;
    w.is_copy = true;
    w.e->at = probed_find_body(t2, node, copy);
    emit_body(&w, &t2->nodes[node - t2->nodes], begin_node(&w, node), copy);
    uint8_t *body_end = cache_code(cache, node->body_end);
    if (node->summary.has_actions) {
        emit_edges_out(&w, &t2->nodes[node - t2->nodes]);
    } else {
        if (node->summary.flow == FLOW_BRANCH)
            patch_branch(w.e->at - sizeof(int32_t), branch_target(body_end - sizeof(int32_t)));
        emit_jump(w.e, body_end);
    }
    return_emitters(&w);
}
