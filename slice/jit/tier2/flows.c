/* Counts blocks by counting few edges. The edges that would cost most to count form a spanning
 * tree, and have no counter: what flows along one is whatever balances the vertices beyond it. */
#include "slice/jit/tier2/graph.h"

#include <float.h>
#include <stdlib.h>

/* In units of an increment in memory. */
#define COST_WITH_FREE_REGISTER 1.5F
#define COST_WITH_SPILL 3.0F
#define COST_OF_DETOUR 3.0F

struct vertex {
    uint32_t group; /* union-find */
    uint32_t degree;
    uint32_t edges; /* the numbers of its edges in the tree, combined by exclusive or */
};

static float find_cost(const struct tier2 *t2, const struct node *node, enum edge_kind kind)
{
    const struct edge *edge = &edges_of(t2, node)[kind];
    if (kind == EDGE_BODY && node->near_bytes != 0) /* a block may be left in its far entrance */
        return FLT_MAX;
    bool is_in_lookup = kind == EDGE_PAD || (kind == EDGE_TAKEN && node_is_indirect(node));
    bool has_free_register =
        is_in_lookup || (edge->to != OUTSIDE && node_of(t2, edge->to)->spilled);
    float each = flags_are_dead_on(t2, edge) ? 1
                 : has_free_register         ? COST_WITH_FREE_REGISTER
                                             : COST_WITH_SPILL;
    if (kind == EDGE_ENTRY ||
        (node->summary.flow == FLOW_BRANCH && kind == layout_branching_edge(t2, node)))
        each += COST_OF_DETOUR;
    return each * edge->runs;
}

static uint32_t find_group(struct vertex *vertices, uint32_t vertex)
{
    while (vertices[vertex].group != vertex)
        vertex = vertices[vertex].group = vertices[vertices[vertex].group].group;
    return vertex;
}

static void add_step(struct tier2 *t2, size_t edge, uint32_t from, uint32_t to)
{
    int32_t sign = t2->edges[edge].from == from ? 1 : -1;
    t2->steps[t2->step_count++] =
        (struct flow_step){from, to, t2->nodes[edge / EDGE_KINDS].translation,
                           edge % EDGE_KINDS == EDGE_BODY ? sign : 0};
}

static void join_tree_or_count(struct tier2 *t2, struct vertex *vertices, uint32_t number)
{
    struct edge *edge = &t2->edges[number];
    uint32_t from_group = find_group(vertices, edge->from),
             to_group = find_group(vertices, edge->to);
    if (from_group == to_group) {
        bool is_ring = number % EDGE_KINDS == EDGE_BODY &&
                       is_tight_loop(&t2->nodes[number / EDGE_KINDS].summary);
        edge->counter = (uint32_t)t2->counter_count + 1;
        for (int i = 0; i < (is_ring ? RING_COPIES : 1); i++, t2->counter_count++)
            add_step(t2, number, edge->from, edge->to);
        return;
    }
    vertices[from_group].group = to_group;
    vertices[edge->from].degree++;
    vertices[edge->from].edges ^= number;
    vertices[edge->to].degree++;
    vertices[edge->to].edges ^= number;
}

/* If the vertex is a leaf, takes it off the tree, and goes on with its parent. */
static void prune_leaves(struct tier2 *t2, struct vertex *vertices, uint32_t leaf)
{
    while (leaf != OUTSIDE && vertices[leaf].degree == 1) {
        uint32_t number = vertices[leaf].edges;
        uint32_t parent = t2->edges[number].from ^ t2->edges[number].to ^ leaf;
        add_step(t2, number, leaf, parent);
        vertices[leaf].degree = 0;
        vertices[parent].degree--;
        vertices[parent].edges ^= number;
        leaf = parent;
    }
}

void flows_place_counters(struct tier2 *t2)
{
    size_t edge_count = t2->node_count * EDGE_KINDS;
    float *costs = tool_allocate(edge_count * sizeof *costs);
    for (size_t i = 0; i < edge_count; i++)
        costs[i] = find_cost(t2, &t2->nodes[i / EDGE_KINDS], i % EDGE_KINDS);
    uint32_t *ranking = tier2_rank(costs, edge_count, 5);
    struct vertex *vertices = tool_allocate(vertex_count(t2) * sizeof *vertices);
    for (uint32_t i = 0; i < vertex_count(t2); i++)
        vertices[i].group = i;

    t2->steps = tool_allocate((edge_count + t2->node_count * RING_COPIES) * sizeof *t2->steps);
    t2->balances = tool_allocate(vertex_count(t2) * sizeof *t2->balances);
    for (size_t i = 0; i < edge_count; i++) {
        if (edge_exists(&t2->edges[ranking[i]]))
            join_tree_or_count(t2, vertices, ranking[i]);
    }
    for (uint32_t i = 0; i < vertex_count(t2); i++)
        prune_leaves(t2, vertices, i);
    const size_t counts_bytes = (t2->counter_count + 1) * sizeof(uint64_t);
    cache_provide(t2->translator->cache.tier2_counts, counts_bytes);
    /* Code that was running when tier 2 was last given up may have counted on. */
    memset(t2->translator->cache.tier2_counts, 0, counts_bytes);
    INVARIANT(t2->step_count - t2->counter_count == vertex_count(t2) - 1); /* a spanning tree */
    free(vertices);
    free(ranking);
    free(costs);
}

void tier2_collect_counts(struct tier2 *t2)
{
    const struct cache *cache = &t2->translator->cache;
    for (size_t i = 0; i < t2->step_count; i++) {
        const struct flow_step *step = &t2->steps[i];
        uint64_t *source =
            i < t2->counter_count ? &cache->tier2_counts[i + 1] : &t2->balances[step->from];
        uint64_t flow = *source;
        if (flow == 0)
            continue;
        if (i < t2->counter_count)
            *source = 0;
        t2->balances[step->from] -= flow;
        t2->balances[step->to] += flow;
        if (step->sign != 0) {
            cache->counts[step->translation] += flow * (uint64_t)step->sign;
            t2->runs_here += flow * (uint64_t)step->sign;
        }
    }
}

uint64_t tier2_progress(const struct tier2 *t2)
{
    uint64_t sum = 0;
    for (size_t i = 1; i <= t2->counter_count; i++)
        sum += t2->translator->cache.tier2_counts[i];
    return sum;
}

/* An early exit is one more edge, from the node's end to OUTSIDE, which undoes a run. */
void tier2_count_early_exits(struct tier2 *t2, const struct block *block, int times)
{
    t2->balances[end_of(block->node - 1)] -= (uint64_t)times;
    t2->translator->cache.counts[t2->nodes[block->node - 1].translation] -= (uint64_t)times;
}
