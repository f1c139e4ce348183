/* The graph of the blocks that take part, shared by the files of this folder. */
#ifndef EXPRESS_GRAPH_H
#define EXPRESS_GRAPH_H

#include "slice/express/express.h"

/* Each node has two vertices, its start and its end. All other code is the vertex OUTSIDE. */
enum {
    OUTSIDE = 0,
};

/* An increment in memory waits about six cycles for the one before, which is longer than a round
 * of a tight loop takes. So that loop gets several copies in a ring, each with its own counter. */
enum {
    RING_COPIES = 4,
    TIGHT_LOOP_BYTES = 48,
};

enum way {
    WAY_SIDE,    /* from outside, by the block's entry */
    WAY_PAD,     /* from outside, by a lookup */
    WAY_THROUGH, /* from the start to the end */
    WAY_TAKEN,   /* by the block's last instruction; a lookup leads outside */
    WAY_ONWARD,  /* to the address after the block */
    WAYS,
    WAY_NONE = WAYS,
};

/* One that a node lacks goes from OUTSIDE to OUTSIDE. */
struct edge {
    uint32_t from, to;
    float runs;       /* an estimate */
    uint32_t counter; /* or 0; for a tight loop's WAY_THROUGH, the first of RING_COPIES */
};

struct node {
    guest_addr pc;
    uint32_t block, translation; /* by their places in the cache */
    struct outline outline;
    float heat;
    uint16_t live_flags; /* at its start */
    bool has_pad;
    bool follows_its_pad;
    uint8_t falls_by; /* the way to the node that is laid next, or WAY_NONE */

    /* `body` lies past the counter of WAY_THROUGH, and holds all that can fault. */
    code_offset pad, entrance, body, body_end, end;
    code_offset more_bodies[RING_COPIES - 1]; /* of a ring, or 0 */
};

/* A counter's edge; or an edge that has none, from a vertex towards OUTSIDE. */
struct flow_step {
    uint32_t from, to;
    uint32_t translation;
    int32_t sign; /* with which the step's flow counts as that translation's runs; mostly 0 */
};

struct express {
    struct translator *translator;
    uint64_t runs, runs_here; /* of blocks that could take part, since the code was made */

    size_t node_count;
    struct node *nodes;
    struct edge *edges; /* WAYS for each node */
    uint32_t *layout;   /* the nodes, in the order of their code */

    size_t counter_count, step_count;
    struct flow_step *steps; /* step N is for counter N + 1; the others follow, leaves first */
    uint64_t *balances;      /* by vertex: what is known to have come in, less what has left */

    const struct node *probed;
    uint8_t probed_bytes[JUMP_BYTES]; /* what the jump to the probe replaced */
};

static inline uint32_t start_of(size_t node)
{
    return (uint32_t)(2 * node + 1);
}

static inline uint32_t end_of(size_t node)
{
    return (uint32_t)(2 * node + 2);
}

static inline size_t vertex_count(const struct express *x)
{
    return 2 * x->node_count + 1;
}

static inline struct node *node_of(const struct express *x, uint32_t vertex)
{
    return &x->nodes[(vertex - 1) / 2];
}

static inline struct edge *edges_of(const struct express *x, const struct node *node)
{
    return &x->edges[(node - x->nodes) * WAYS];
}

static inline bool edge_exists(const struct edge *edge)
{
    return edge->from != edge->to;
}

static inline struct block *block_of(const struct express *x, const struct node *node)
{
    return _utarray_eltptr(&x->translator->cache.blocks, node->block);
}

static inline bool node_is_indirect(const struct node *node)
{
    return node->outline.flow >= FLOW_JUMP_INDIRECT;
}

static inline bool is_tight_loop(const struct outline *outline)
{
    return outline->flow == FLOW_BRANCH && outline->is_verbatim &&
           outline->bytes <= TIGHT_LOOP_BYTES && outline->reach == -(int32_t)outline->bytes;
}

/* For WAY_ONWARD, and for WAY_TAKEN if it is direct. */
static inline guest_addr node_target(const struct node *node, enum way way)
{
    return node->pc + node->outline.bytes + (way == WAY_TAKEN ? (uint64_t)node->outline.reach : 0);
}

static inline bool flags_are_dead_on(const struct express *x, const struct edge *edge)
{
    return edge->to != OUTSIDE && node_of(x, edge->to)->live_flags == 0;
}

/* graph.c */

/* Zeroed. Running out of memory aborts. */
void *express_allocate(size_t count, size_t size);

/* Returns the places of `keys`, greatest first, to be freed. Keys that agree in their exponents
 * and first `precision` bits keep their order. */
uint32_t *express_rank(const float *keys, size_t count, unsigned precision);

/* Chooses the nodes, and finds their edges and live flags. */
void graph_make(struct express *x);

/* layout.c */

void layout_make(struct express *x);

/* Of a node that ends in a conditional branch: the way that its branch instruction goes. */
enum way layout_branching_way(const struct express *x, const struct node *node);

/* Once counters are placed: whether it branches to itself with none but that before its body, and
 * how many copies it then has. */
bool layout_goes_round(const struct express *x, const struct node *node);
size_t layout_count_copies(const struct express *x, const struct node *node);

/* flows.c: gives counters to enough edges, at the least cost. */
void flows_place_counters(struct express *x);

/* code.c: writes the code, and sends the blocks' callers to it. */
void code_write(struct express *x);

/* An upper bound on a node's code in each of the express areas. */
size_t code_bytes_needed(const struct outline *outline);

/* Long enough for a jump to be written over it. A conditional branch is left to be aimed. */
void code_emit_body(struct express *x, struct emitter *e, const struct node *node);

/* The counter of WAY_THROUGH, for that copy of the node. */
void code_emit_copys_counter(const struct express *x, struct emitter *e, const struct node *node,
                             size_t copy);

/* probed.c */
uint8_t *probed_find_body(const struct cache *cache, size_t copy);

#endif
