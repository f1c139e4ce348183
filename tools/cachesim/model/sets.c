#include "sets.h"

enum {
    WIDE_LANES = 8,
};

enum vectors set_widest_vectors(void)
{
    /* Those with AVX-512 but without this part of it slow down when they use it. */
    return __builtin_cpu_supports("avx512vbmi2") ? VECTORS_AVX512
           : __builtin_cpu_supports("avx2")      ? VECTORS_AVX2
                                                 : VECTORS_NONE;
}

static enum finding touch_plainly(uint64_t *set, uint32_t ways, uint64_t tag)
{
    uint64_t carried = tag;
    for (const uint64_t *end = set + ways; set < end; set++) {
        uint64_t displaced = *set;
        *set = carried;
        if (displaced == tag)
            return FOUND;
        carried = displaced;
    }
    return carried != 0 ? ABSENT : NOT_KNOWN;
}

static __attribute__((target("avx2"))) enum finding touch_any(uint64_t *set, uint32_t ways,
                                                              uint64_t tag)
{
    return set_touch_by_vector(set, ways, tag);
}

static __attribute__((target("avx2"))) enum finding touch_8(uint64_t *set, uint32_t ways,
                                                            uint64_t tag)
{
    (void)ways;
    return set_touch_by_vector(set, 8, tag);
}

static __attribute__((target("avx2"))) enum finding touch_16(uint64_t *set, uint32_t ways,
                                                             uint64_t tag)
{
    (void)ways;
    return set_touch_by_vector(set, 16, tag);
}

static __attribute__((target("avx512f"))) enum finding touch_16_widely(uint64_t *set, uint32_t ways,
                                                                       uint64_t tag)
{
    (void)ways;
    __m512i wanted = _mm512_set1_epi64((int64_t)tag);
    __m512i newer = _mm512_loadu_si512(set), older = _mm512_loadu_si512(set + WIDE_LANES);
    uint64_t oldest = set[2 * WIDE_LANES - 1];
    unsigned matches = _mm512_kunpackb(_mm512_cmpeq_epi64_mask(older, wanted),
                                       _mm512_cmpeq_epi64_mask(newer, wanted));
    unsigned moved = matches ^ (matches - 1);
    _mm512_storeu_si512(
        set, _mm512_mask_alignr_epi64(newer, (__mmask8)moved, newer, wanted, WIDE_LANES - 1));
    _mm512_storeu_si512(set + WIDE_LANES,
                        _mm512_mask_alignr_epi64(older, (__mmask8)(moved >> WIDE_LANES), older,
                                                 newer, WIDE_LANES - 1));
    return (matches == 0) * (oldest != 0 ? ABSENT : NOT_KNOWN);
}

set_toucher *set_choose_toucher(uint32_t ways, enum vectors widest)
{
    if (!set_suits_vectors(ways, widest))
        return touch_plainly;
    if (ways == 16)
        return widest == VECTORS_AVX512 ? touch_16_widely : touch_16;
    return ways == 8 ? touch_8 : touch_any;
}
