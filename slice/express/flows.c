/* Counts blocks by counting few edges. The edges that would cost most to count form a spanning
 * tree, and have no counter: what flows along one is whatever balances the vertices beyond it. */
#include "slice/express/graph.h"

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

static float find_cost(const struct express *x, const struct node *node, enum way way)
{
    const struct edge *edge = &edges_of(x, node)[way];
    bool is_in_lookup = way == WAY_PAD || (way == WAY_TAKEN && node_is_indirect(node));
    float each = flags_are_dead_on(x, edge) ? 1
                 : is_in_lookup             ? COST_WITH_FREE_REGISTER
                                            : COST_WITH_SPILL;
    if (way == WAY_SIDE ||
        (node->outline.flow == FLOW_BRANCH && way == layout_branching_way(x, node)))
        each += COST_OF_DETOUR;
    return each * edge->runs;
}

static uint32_t find_group(struct vertex *vertices, uint32_t vertex)
{
    while (vertices[vertex].group != vertex)
        vertex = vertices[vertex].group = vertices[vertices[vertex].group].group;
    return vertex;
}

static void add_step(struct express *x, size_t edge, uint32_t from, uint32_t to)
{
    int32_t sign = x->edges[edge].from == from ? 1 : -1;
    x->steps[x->step_count++] = (struct flow_step){from, to, x->nodes[edge / WAYS].translation,
                                                   edge % WAYS == WAY_THROUGH ? sign : 0};
}

static void join_tree_or_count(struct express *x, struct vertex *vertices, uint32_t number)
{
    struct edge *edge = &x->edges[number];
    uint32_t from_group = find_group(vertices, edge->from),
             to_group = find_group(vertices, edge->to);
    if (from_group == to_group) {
        bool is_ring =
            number % WAYS == WAY_THROUGH && is_tight_loop(&x->nodes[number / WAYS].outline);
        edge->counter = (uint32_t)x->counter_count + 1;
        for (int i = 0; i < (is_ring ? RING_COPIES : 1); i++, x->counter_count++)
            add_step(x, number, edge->from, edge->to);
        return;
    }
    vertices[from_group].group = to_group;
    vertices[edge->from].degree++;
    vertices[edge->from].edges ^= number;
    vertices[edge->to].degree++;
    vertices[edge->to].edges ^= number;
}

/* Takes the vertex off the tree if it is a leaf, and so on with the one that it hung from. */
static void pluck(struct express *x, struct vertex *vertices, uint32_t leaf)
{
    while (leaf != OUTSIDE && vertices[leaf].degree == 1) {
        uint32_t number = vertices[leaf].edges;
        uint32_t parent = x->edges[number].from ^ x->edges[number].to ^ leaf;
        add_step(x, number, leaf, parent);
        vertices[leaf].degree = 0;
        vertices[parent].degree--;
        vertices[parent].edges ^= number;
        leaf = parent;
    }
}

void flows_place_counters(struct express *x)
{
    size_t edge_count = x->node_count * WAYS;
    float *costs = express_allocate(edge_count, sizeof *costs);
    for (size_t i = 0; i < edge_count; i++)
        costs[i] = find_cost(x, &x->nodes[i / WAYS], i % WAYS);
    uint32_t *ranking = express_rank(costs, edge_count, 5);
    struct vertex *vertices = express_allocate(vertex_count(x), sizeof *vertices);
    for (uint32_t i = 0; i < vertex_count(x); i++)
        vertices[i].group = i;

    x->steps = express_allocate(edge_count + x->node_count * RING_COPIES, sizeof *x->steps);
    x->balances = express_allocate(vertex_count(x), sizeof *x->balances);
    for (size_t i = 0; i < edge_count; i++) {
        if (edge_exists(&x->edges[ranking[i]]))
            join_tree_or_count(x, vertices, ranking[i]);
    }
    for (uint32_t i = 0; i < vertex_count(x); i++)
        pluck(x, vertices, i);
    free(vertices);
    free(ranking);
    free(costs);
}

void express_harvest(struct express *x)
{
    const struct cache *cache = &x->translator->cache;
    for (size_t i = 0; i < x->step_count; i++) {
        const struct flow_step *step = &x->steps[i];
        uint64_t *source =
            i < x->counter_count ? &cache->express_counts[i + 1] : &x->balances[step->from];
        uint64_t flow = *source;
        if (flow == 0)
            continue;
        if (i < x->counter_count)
            *source = 0;
        x->balances[step->from] -= flow;
        x->balances[step->to] += flow;
        if (step->sign != 0) {
            cache->counts[step->translation] += flow * (uint64_t)step->sign;
            x->runs_here += flow * (uint64_t)step->sign;
        }
    }
}

uint64_t express_progress(const struct express *x)
{
    uint64_t sum = 0;
    for (size_t i = 1; i <= x->counter_count; i++)
        sum += x->translator->cache.express_counts[i];
    return sum;
}

/* It is one more edge, from the node's end to outside, by which the block does not count. */
static void add_early_exits(struct express *x, const struct block *block, int times)
{
    x->balances[end_of(block->node - 1)] -= (uint64_t)times;
    x->translator->cache.counts[x->nodes[block->node - 1].translation] -= (uint64_t)times;
}

void express_leave(struct express *x, const struct block *block)
{
    add_early_exits(x, block, 1);
}

void express_come_back(struct express *x, const struct block *block)
{
    add_early_exits(x, block, -1);
}
