/* The probe in tier-2 code. It stands before a copy of the node's body. */
#include "slice/jit/cache/sequences.h"
#include "slice/jit/tier2/graph.h"

#include <string.h>

enum {
    /* A tight loop's body, with room before it for a probe and a counter. */
    PROBED_COPY_BYTES = 3 * PROBE_HOT_BYTES,
};

uint8_t *probed_find_area(const struct tier2 *t2, const struct node *node)
{
    return cache_tier2_area(&t2->translator->cache, TIER2_PROBED) +
           (size_t)node->probe * PROBE_AREA_BYTES;
}

uint8_t *probed_find_body(const struct tier2 *t2, const struct node *node, size_t copy)
{
    return probed_find_area(t2, node) + (size_t)3 * PROBE_HOT_BYTES + copy * PROBED_COPY_BYTES;
}

/* A block that branches to itself goes round in the copies, where a counter precedes the probe. */
static void join_probed_copy(struct tier2 *t2, const struct node *node, size_t copy, uint8_t *probe)
{
    uint8_t *entrance = probe - (node->body - node->entrance);
    code_emit_body_counter(t2, &(struct emitter){entrance}, node, copy);
    uint8_t *before =
        probed_find_body(t2, node, (copy > 0 ? copy : layout_count_copies(t2, node)) - 1);
    patch_branch(before + (node->body_end - node->body) - sizeof(int32_t), entrance);
}

/* A slice that ends at the probe must not have fetched the block, so the copy does that. */
static void lay_jumps(struct tier2 *t2, const struct node *node)
{
    const struct cache *cache = &t2->translator->cache;
    uint8_t *far_entrance = cache_code(cache, node->far_entrance);
    struct probed_node *probed = &t2->probed[t2->probed_count++];
    probed->node = node;
    memcpy(probed->bytes[0], cache_code(cache, node->body), JUMP_BYTES);
    memcpy(probed->bytes[1], far_entrance, JUMP_BYTES);
    if (node->near_bytes != 0)
        emit_jump(&(struct emitter){far_entrance}, cache_code(cache, node->entrance));
}

static void write_tests(struct tier2 *t2, const struct node *node, const struct probe_test tests[2])
{
    struct cache *cache = &t2->translator->cache;
    struct emitter passages = {probed_find_area(t2, node)};
    const struct probe_site site = {
        node->live_flags != 0, node->spilled,
        code_emit_passage(t2, &passages, spills_at(node), NO_SPILLS, cache->probe_stub),
        probed_find_area(t2, node) + PROBE_AREA_BYTES - PROBE_COLD_BYTES, block_of(t2, node)->tag};
    /* The copies share the second test, which resumes in the copy that was written last. */
    uint8_t *probe = NULL;
    for (size_t copy = layout_count_copies(t2, node); copy-- > 0;) {
        probe = probe_write(cache, probed_find_body(t2, node, copy), site, tests);
        if (layout_goes_round(t2, node) && !node->summary.has_actions)
            join_probed_copy(t2, node, copy, probe);
    }
    emit_jump(&(struct emitter){cache_code(cache, node->body)}, probe);
    t2->probed[node->probe].behind =
        code_emit_passage(t2, &passages, NO_SPILLS, spills_at(node), probed_find_body(t2, node, 0));
}

bool tier2_set_probe(struct tier2 *t2, const struct block *block, const struct probe_test tests[2])
{
    struct node *node = &t2->nodes[block->node - 1];
    if (node->probe >= t2->probed_count || t2->probed[node->probe].node != node) {
        if (t2->probed_count == PROBES_MAX) {
            tier2_dissolve(t2);
            return false;
        }
        node->probe = (uint8_t)t2->probed_count;
        cache_provide(cache_tier2_area(&t2->translator->cache, TIER2_PROBED),
                      (t2->probed_count + 1) * PROBE_AREA_BYTES);
        for (size_t copy = 0; copy < layout_count_copies(t2, node); copy++)
            code_write_copy(t2, node, copy);
        lay_jumps(t2, node);
    }
    write_tests(t2, node, tests);
    return true;
}

const uint8_t *tier2_find_behind_probe(const struct tier2 *t2, const struct block *block)
{
    return t2->probed[t2->nodes[block->node - 1].probe].behind;
}

void tier2_remove_probe(struct tier2 *t2)
{
    const struct cache *cache = &t2->translator->cache;
    while (t2->probed_count > 0) {
        const struct probed_node *probed = &t2->probed[--t2->probed_count];
        memcpy(cache_code(cache, probed->node->body), probed->bytes[0], JUMP_BYTES);
        memcpy(cache_code(cache, probed->node->far_entrance), probed->bytes[1], JUMP_BYTES);
    }
    utarray_resize(&t2->inlined_calls, t2->own_inlined_calls);
}
