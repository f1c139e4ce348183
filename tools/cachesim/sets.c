#include "sets.h"

#include <immintrin.h>

enum {
    LANES = 4,
    WIDE_LANES = 8,
    VECTOR_MAX_WAYS = 32,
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
    if (ways % LANES != 0 || ways > VECTOR_MAX_WAYS || widest == VECTORS_NONE)
        return touch_plainly;
    if (ways == 16)
        return widest == VECTORS_AVX512 ? touch_16_widely : touch_16;
    return ways == 8 ? touch_8 : touch_any;
}

static size_t search_plainly(const uint64_t *lines, const uint64_t *used_at, uint32_t ways,
                             uint64_t line)
{
    size_t oldest = 0;
    for (size_t way = 0; way < ways; way++) {
        if (lines[way] == line)
            return way;
        oldest = used_at[way] < used_at[oldest] ? way : oldest;
    }
    return oldest;
}

/* A way's number rides below its time, which counts as 0 if it holds the line. AVX2 has no minimum
 * of such integers; with a high bit set, they are doubles of the same order. */
static inline __attribute__((always_inline, target("avx2"))) __m256d
rank_ways(const uint64_t *lines, const uint64_t *used_at, int64_t first, __m256i line)
{
    const int64_t number = (int64_t)1 << 61 | first;
    __m256i holds = _mm256_cmpeq_epi64(_mm256_loadu_si256((const __m256i *)&lines[first]), line);
    __m256i times =
        _mm256_andnot_si256(holds, _mm256_loadu_si256((const __m256i *)&used_at[first]));
    return _mm256_castsi256_pd(
        _mm256_or_si256(_mm256_slli_epi64(times, 3),
                        _mm256_setr_epi64x(number, number + 1, number + 2, number + 3)));
}

static __attribute__((target("avx2"))) size_t
search_8(const uint64_t *lines, const uint64_t *used_at, uint32_t ways, uint64_t line)
{
    (void)ways;
    __m256i wanted = _mm256_set1_epi64x((int64_t)line);
    __m256d four = _mm256_min_pd(rank_ways(lines, used_at, 0, wanted),
                                 rank_ways(lines, used_at, LANES, wanted));
    __m128d two = _mm_min_pd(_mm256_castpd256_pd128(four), _mm256_extractf128_pd(four, 1));
    return (size_t)_mm_cvtsi128_si64(_mm_castpd_si128(_mm_min_sd(two, _mm_unpackhi_pd(two, two)))) %
           8;
}

set_searcher *set_choose_searcher(uint32_t ways, enum vectors widest)
{
    return ways == 8 && widest != VECTORS_NONE ? search_8 : search_plainly;
}
