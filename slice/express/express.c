/* When express code is made, and when it is given up. */
#include "slice/express/graph.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    /* Making a node takes about as long as this many runs of a block lose outside. */
    RUNS_FOR_A_NODE = 4000,
    /* The ways that branches go may have changed, so a run here counts a little too. */
    RUNS_HERE_FOR_ONE_OUTSIDE = 64,
    /* About one in this many translations is hot. */
    TRANSLATIONS_FOR_A_NODE = 8,
};

struct express *express_create(struct translator *t)
{
    struct express *x = express_allocate(1, sizeof *x);
    x->translator = t;
    return x;
}

void express_forget(struct express *x)
{
    free(x->nodes);
    free(x->edges);
    free(x->layout);
    free(x->steps);
    free(x->balances);
    *x = (struct express){.translator = x->translator};
}

static void dissolve(struct express *x)
{
    struct cache *cache = &x->translator->cache;
    express_harvest(x);
    for (const struct node *node = x->nodes; node < x->nodes + x->node_count; node++) {
        struct block *block = block_of(x, node);
        block->node = 0;
        if (block->body != 0)
            cache_redirect(cache, block, cache_code(cache, block->body));
        if (node->has_pad)
            cache_replace_pad(cache, node->pc, node->pad, block->pad);
    }
    express_forget(x);
}

void express_note_drops(struct express *x)
{
    for (size_t i = 0; i < x->node_count; i++) {
        if (block_of(x, &x->nodes[i])->body == 0)
            dissolve(x);
    }
}

/* A slice that was interrupted between two counters leaves counts that are off by one. */
void express_note_runs(struct express *x, struct translation *translation, uint64_t times)
{
    if (!translation->outline.is_plain || (int64_t)times < 0)
        return;
    translation->heat += (float)times;
    x->runs += times;
}

void express_review(struct express *x)
{
    struct translator *t = x->translator;
    uint64_t runs_here = MIN(x->runs_here, x->runs);
    uint64_t waste = x->runs - runs_here + runs_here / RUNS_HERE_FOR_ONE_OUTSIDE;
    size_t nodes = x->node_count + utarray_len(&t->cache.translations) / TRANSLATIONS_FOR_A_NODE;
    if (waste <= RUNS_FOR_A_NODE * (nodes + 1) || cache_is_full(&t->cache))
        return;
    dissolve(x);
    graph_make(x);
    layout_make(x);
    flows_place_counters(x);
    code_write(x);
    t->counters->express_builds++;
    t->counters->express_blocks += x->node_count;
}

uint16_t express_live_flags(const struct express *x, const struct block *block)
{
    return x->nodes[block->node - 1].live_flags;
}
