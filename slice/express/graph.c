/* Which blocks take part, how they lead to each other, and how often. */
#include "slice/express/graph.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Below this, a block does not repay the writing of its code. */
#define LEAST_HEAT 200.0F

enum {
    FITTING_ROUNDS = 6,
    MANTISSA_BITS = 23,
};

void *express_allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    if (memory == NULL)
        abort();
    return memory;
}

/* The bits of floats that are not negative are ordered as their values are. */
static size_t find_class(float key, unsigned precision)
{
    uint32_t bits;
    memcpy(&bits, &key, sizeof bits);
    return (INT32_MAX - (bits & INT32_MAX)) >> (MANTISSA_BITS - precision);
}

uint32_t *express_rank(const float *keys, size_t count, unsigned precision)
{
    size_t classes = find_class(0, precision) + 1;
    uint32_t *starts = express_allocate(classes + 1, sizeof *starts);
    uint32_t *ranking = express_allocate(count, sizeof *ranking);
    for (size_t i = 0; i < count; i++)
        starts[find_class(keys[i], precision) + 1]++;
    for (size_t class = 0; class < classes; class ++)
        starts[class + 1] += starts[class];
    for (size_t i = 0; i < count; i++)
        ranking[starts[find_class(keys[i], precision)]++] = (uint32_t)i;
    free(starts);
    return ranking;
}

static bool is_hot(const struct translation *translation)
{
    return translation->outline.is_plain && translation->heat >= LEAST_HEAT;
}

/* A block that had a probe ran in a copy. Returns an upper bound on the hot blocks. */
static size_t gather_heat(struct cache *cache)
{
    size_t count = 0;
    struct translation *translation;
    ARRAY_FOREACH (translation, &cache->translations) {
        if (!is_hot(translation))
            continue;
        count++;
        const struct block *block = cache_find_block(cache, translation->pc);
        if (block->body == translation->code)
            continue;
        float heat = translation->heat;
        translation->heat = 0;
        if (block->probed == translation->code)
            cache_find_translation(cache, block->body)->heat += heat;
    }
    return count;
}

static void choose_nodes(struct express *x)
{
    struct cache *cache = &x->translator->cache;
    size_t limit = gather_heat(cache), bytes = 0;
    x->nodes = express_allocate(limit, sizeof *x->nodes);
    struct translation *translation;
    ARRAY_FOREACH (translation, &cache->translations) {
        if (is_hot(translation) && x->node_count < limit &&
            (bytes += code_bytes_needed(&translation->outline)) <= EXPRESS_AREA_BYTES) {
            struct block *block = cache_find_block(cache, translation->pc);
            x->nodes[x->node_count] = (struct node){
                .pc = block->pc,
                .block = (uint32_t)utarray_eltidx(&cache->blocks, block),
                .translation = (uint32_t)utarray_eltidx(&cache->translations, translation),
                .outline = translation->outline,
                .heat = translation->heat,
                .has_pad = block->pad != 0,
                .falls_by = WAY_NONE,
            };
            block->node = (uint32_t)++x->node_count;
        }
        translation->heat /= 2; /* what ran long ago says less */
    }
}

static struct edge make_direct_edge(const struct express *x, size_t from, enum way way)
{
    const struct node *node = &x->nodes[from];
    const struct block *target = cache_find_block(&x->translator->cache, node_target(node, way));
    if (target == NULL || target->node == 0)
        return (struct edge){end_of(from), OUTSIDE, .runs = target != NULL ? 1 : 0};
    return (struct edge){end_of(from), start_of(target->node - 1),
                         .runs = MIN(node->heat, x->nodes[target->node - 1].heat)};
}

static void make_edges(struct express *x, size_t index)
{
    const struct node *node = &x->nodes[index];
    struct edge *edges = edges_of(x, node);
    edges[WAY_SIDE].to = start_of(index);
    if (node->has_pad)
        edges[WAY_PAD].to = start_of(index);
    edges[WAY_THROUGH] = (struct edge){start_of(index), end_of(index), .runs = node->heat};
    if (node_is_indirect(node))
        edges[WAY_TAKEN] = (struct edge){end_of(index), OUTSIDE, .runs = node->heat};
    else if (node->outline.flow != FLOW_NEXT)
        edges[WAY_TAKEN] = make_direct_edge(x, index, WAY_TAKEN);
    if (node->outline.flow == FLOW_NEXT || node->outline.flow == FLOW_BRANCH)
        edges[WAY_ONWARD] = make_direct_edge(x, index, WAY_ONWARD);
}

/* Scales each node's ways out to its heat, and sums them by the vertex that they lead to. */
static void fit_outflows(struct express *x, float *inflows)
{
    memset(inflows, 0, vertex_count(x) * sizeof *inflows);
    for (const struct node *node = x->nodes; node < x->nodes + x->node_count; node++) {
        struct edge *edges = edges_of(x, node);
        float scale = node->heat / (edges[WAY_TAKEN].runs + edges[WAY_ONWARD].runs + 1);
        for (enum way way = WAY_TAKEN; way < WAYS; way++) {
            edges[way].runs *= scale;
            inflows[edges[way].to] += edges[way].runs;
        }
    }
}

/* What a node with a pad lacks may have come by that. */
static void fit_inflows(struct express *x, const float *inflows)
{
    for (const struct node *node = x->nodes; node < x->nodes + x->node_count; node++) {
        for (struct edge *edge = edges_of(x, node) + WAY_TAKEN; edge < edges_of(x, node + 1);
             edge++) {
            if (edge->to == OUTSIDE)
                continue;
            const struct node *target = node_of(x, edge->to);
            if (!target->has_pad || inflows[edge->to] > target->heat)
                edge->runs *= target->heat / (inflows[edge->to] + 1);
        }
    }
}

/* Only blocks have been counted, so edges are fitted to the sums at their two ends, in turn. */
static void estimate_runs(struct express *x)
{
    float *inflows = express_allocate(vertex_count(x), sizeof *inflows);
    fit_outflows(x, inflows);
    for (int round = 0; round < FITTING_ROUNDS; round++) {
        fit_inflows(x, inflows);
        fit_outflows(x, inflows);
    }
    for (size_t i = 0; i < x->node_count; i++) {
        const struct node *node = &x->nodes[i];
        float rest = MAX(node->heat - inflows[start_of(i)], 0);
        edges_of(x, node)[node->has_pad ? WAY_PAD : WAY_SIDE].runs =
            node->has_pad ? rest : MIN(rest, LEAST_HEAT);
    }
    free(inflows);
}

static uint16_t find_live_flags(const struct express *x, const struct node *node)
{
    uint16_t live = 0;
    for (const struct edge *edge = edges_of(x, node) + WAY_TAKEN; edge < edges_of(x, node + 1);
         edge++) {
        if (edge_exists(edge))
            live |= edge->to == OUTSIDE ? FLAGS_STATUS : node_of(x, edge->to)->live_flags;
    }
    return node->outline.flags_read | (live & ~node->outline.flags_killed);
}

void graph_make(struct express *x)
{
    choose_nodes(x);
    x->edges = express_allocate(x->node_count * WAYS, sizeof *x->edges);
    for (size_t i = 0; i < x->node_count; i++)
        make_edges(x, i);
    estimate_runs(x);
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (size_t i = x->node_count; i-- > 0;) {
            uint16_t live = find_live_flags(x, &x->nodes[i]);
            has_grown |= live != x->nodes[i].live_flags;
            x->nodes[i].live_flags = live;
        }
    }
}
