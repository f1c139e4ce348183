/* Puts the nodes in order. The commonest edges join them into chains, in which each falls into the
 * next; the hottest chains come first. */
#include "slice/express/graph.h"

#include <stdlib.h>
#include <sys/param.h>

struct link {
    uint32_t other_end; /* of its chain, if it is the first or the last */
    bool is_fallen_into;
};

static size_t find_next(const struct express *x, size_t index)
{
    const struct node *node = &x->nodes[index];
    return (size_t)(node_of(x, edges_of(x, node)[node->falls_by].to) - x->nodes);
}

static void join(struct express *x, struct link *links, size_t from, enum way way)
{
    const struct edge *edge = &x->edges[from * WAYS + way];
    if (edge->to == OUTSIDE || way == WAY_SIDE || way == WAY_THROUGH)
        return;
    size_t to = (size_t)(node_of(x, edge->to) - x->nodes);
    if (way == WAY_PAD) {
        x->nodes[to].follows_its_pad = !links[to].is_fallen_into;
        return;
    }
    if (links[to].is_fallen_into || x->nodes[to].follows_its_pad ||
        x->nodes[from].falls_by != WAY_NONE || links[from].other_end == to)
        return;
    uint32_t first = links[from].other_end, last = links[to].other_end;
    links[first].other_end = last;
    links[last].other_end = first;
    links[to].is_fallen_into = true;
    x->nodes[from].falls_by = (uint8_t)way;
}

static void make_chains(struct express *x, struct link *links)
{
    size_t edge_count = x->node_count * WAYS;
    float *runs = express_allocate(edge_count, sizeof *runs);
    for (size_t i = 0; i < edge_count; i++)
        runs[i] = x->edges[i].runs;
    uint32_t *ranking = express_rank(runs, edge_count, 5);
    for (size_t i = 0; i < x->node_count; i++)
        links[i].other_end = (uint32_t)i;
    for (size_t i = 0; i < edge_count; i++)
        join(x, links, ranking[i] / WAYS, ranking[i] % WAYS);
    free(ranking);
    free(runs);
}

static float find_chains_heat(const struct express *x, size_t index)
{
    float heat = x->nodes[index].heat;
    while (x->nodes[index].falls_by != WAY_NONE) {
        index = find_next(x, index);
        heat = MAX(heat, x->nodes[index].heat);
    }
    return heat;
}

void layout_make(struct express *x)
{
    struct link *links = express_allocate(x->node_count, sizeof *links);
    make_chains(x, links);
    float *heats = express_allocate(x->node_count, sizeof *heats);
    for (size_t i = 0; i < x->node_count; i++)
        heats[i] = links[i].is_fallen_into ? 0 : find_chains_heat(x, i);
    /* Coarsely, so that chains that first ran together stay together. */
    uint32_t *ranking = express_rank(heats, x->node_count, 0);
    x->layout = express_allocate(x->node_count, sizeof *x->layout);
    for (size_t chain = 0, laid = 0; laid < x->node_count; chain++) {
        size_t index = x->layout[laid++] = ranking[chain];
        while (x->nodes[index].falls_by != WAY_NONE)
            index = x->layout[laid++] = (uint32_t)find_next(x, index);
    }
    free(ranking);
    free(heats);
    free(links);
}

enum way layout_branching_way(const struct express *x, const struct node *node)
{
    const struct edge *edges = edges_of(x, node);
    bool goes_onward = node->falls_by != WAY_NONE ? node->falls_by == WAY_TAKEN
                                                  : edges[WAY_ONWARD].runs > edges[WAY_TAKEN].runs;
    return goes_onward ? WAY_ONWARD : WAY_TAKEN;
}

bool layout_goes_round(const struct express *x, const struct node *node)
{
    enum way way = layout_branching_way(x, node);
    const struct edge *edges = edges_of(x, node);
    return node->outline.flow == FLOW_BRANCH && edges[way].to == edges[WAY_THROUGH].from &&
           edges[way].counter == 0;
}

size_t layout_count_copies(const struct express *x, const struct node *node)
{
    return layout_goes_round(x, node) && is_tight_loop(&node->outline) ? RING_COPIES : 1;
}
