#include "sets.h"

#include <immintrin.h>

enum {
    LANES = 4,
    VECTOR_MAX_WAYS = 32,
};

enum finding set_touch_plainly(uint64_t *set, uint32_t ways, uint64_t tag)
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

/* It has no branch that depends on where the tag is, which no predictor could guess. */
static inline __attribute__((always_inline, target("avx2"))) enum finding
touch_by_vector(uint64_t *set, uint32_t ways, uint64_t tag)
{
    __m256i *const vectors = (__m256i *)set;
    __m256i carried = _mm256_set1_epi64x((int64_t)tag);
    uint64_t matches = 0, oldest = set[ways - 1];
#pragma GCC unroll 4
    for (uint32_t i = 0; i < ways / LANES; i++) {
        __m256i equal = _mm256_cmpeq_epi64(_mm256_loadu_si256(&vectors[i]), carried);
        matches |= (uint64_t)_mm256_movemask_pd(_mm256_castsi256_pd(equal)) << LANES * i;
    }
    /* The ways up to the tag's own move down by one. */
    __m256i last_moved = _mm256_set1_epi64x(__builtin_ctzll(matches | (uint64_t)1 << ways));
#pragma GCC unroll 4
    for (uint32_t i = 0; i < ways / LANES; i++) {
        const int64_t first = (int64_t)i * LANES;
        __m256i old = _mm256_loadu_si256(&vectors[i]);
        __m256i rotated = _mm256_permute4x64_epi64(old, _MM_SHUFFLE(2, 1, 0, 3));
        __m256i moved = _mm256_blend_epi32(rotated, carried, 3);
        __m256i numbers = _mm256_setr_epi64x(first, first + 1, first + 2, first + 3);
        __m256i stays = _mm256_cmpgt_epi64(numbers, last_moved);
        _mm256_storeu_si256(&vectors[i], _mm256_blendv_epi8(moved, old, stays));
        carried = rotated;
    }
    return (matches == 0) * (oldest != 0 ? ABSENT : NOT_KNOWN);
}

static __attribute__((target("avx2"))) enum finding touch_any(uint64_t *set, uint32_t ways,
                                                              uint64_t tag)
{
    return touch_by_vector(set, ways, tag);
}

static __attribute__((target("avx2"))) enum finding touch_8(uint64_t *set, uint32_t ways,
                                                            uint64_t tag)
{
    (void)ways;
    return touch_by_vector(set, 8, tag);
}

static __attribute__((target("avx2"))) enum finding touch_16(uint64_t *set, uint32_t ways,
                                                             uint64_t tag)
{
    (void)ways;
    return touch_by_vector(set, 16, tag);
}

set_toucher *set_choose_toucher(uint32_t ways)
{
    if (ways % LANES != 0 || ways > VECTOR_MAX_WAYS || !__builtin_cpu_supports("avx2"))
        return set_touch_plainly;
    return ways == 8 ? touch_8 : ways == 16 ? touch_16 : touch_any;
}
