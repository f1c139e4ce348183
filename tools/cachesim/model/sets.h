/* One set of an LRU cache, searched with the widest vectors. */
#ifndef CACHESIM_SETS_H
#define CACHESIM_SETS_H

#include <immintrin.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SET_LANES = 4,
    VECTOR_MAX_WAYS = 32,
};

enum finding {
    FOUND = 0,
    ABSENT = 1,
    NOT_KNOWN = 4,    /* the set is not full */
    INVALIDATED = 16, /* absent only because another core has written to it */
};

/* The finding for an access's first line, plus twice that for its second. */
typedef unsigned outcome;

enum {
    BOTH_LINES = 3,
};

static inline unsigned lines_with(outcome found, enum finding finding)
{
    return found / finding & BOTH_LINES;
}

static inline bool is_power_of_two(uint64_t number)
{
    return (number & (number - 1)) == 0;
}

/* A line's number modulo that of sets, which takes no division for a power of two. */
static inline uint64_t modulo(uint64_t line, uint64_t sets)
{
    return __builtin_expect(is_power_of_two(sets), true) ? line & (sets - 1) : line % sets;
}

enum vectors {
    VECTORS_NONE,
    VECTORS_AVX2,
    VECTORS_AVX512,
};

enum vectors set_widest_vectors(void);

static inline bool set_suits_vectors(uint32_t ways, enum vectors widest)
{
    return ways % SET_LANES == 0 && ways <= VECTOR_MAX_WAYS && widest != VECTORS_NONE;
}

/* For tags from newest to oldest, with 0 in ways that are empty. Makes `tag` the newest. */
typedef enum finding set_toucher(uint64_t *set, uint32_t ways, uint64_t tag);
set_toucher *set_choose_toucher(uint32_t ways, enum vectors widest);

/* The rest is for a multiple of SET_LANES ways, up to VECTOR_MAX_WAYS. It has no branch that
 * depends on where the tag is, which no predictor could guess. */
#define BY_VECTOR static inline __attribute__((always_inline, target("avx2")))

/* A bit for each way that agrees with `tag` in the bits of `mask`. */
BY_VECTOR uint64_t set_match_by_vector(const uint64_t *set, uint32_t ways, uint64_t tag,
                                       uint64_t mask)
{
    const __m256i wanted = _mm256_set1_epi64x((int64_t)(tag & mask));
    uint64_t matches = 0;
#pragma GCC unroll 4
    for (uint32_t i = 0; i < ways / SET_LANES; i++) {
        __m256i tags = _mm256_loadu_si256((const __m256i *)set + i);
        __m256i equal = _mm256_cmpeq_epi64(tags & _mm256_set1_epi64x((int64_t)mask), wanted);
        matches |= (uint64_t)_mm256_movemask_pd(_mm256_castsi256_pd(equal)) << SET_LANES * i;
    }
    return matches;
}

/* Puts `tag` first. The ways before `overwritten`, which may be `ways`, move down by one. */
BY_VECTOR void set_push_by_vector(uint64_t *set, uint32_t ways, uint64_t tag, uint32_t overwritten)
{
    __m256i *const vectors = (__m256i *)set;
    __m256i carried = _mm256_set1_epi64x((int64_t)tag),
            last_moved = _mm256_set1_epi64x(overwritten);
#pragma GCC unroll 4
    for (uint32_t i = 0; i < ways / SET_LANES; i++) {
        const int64_t first = (int64_t)i * SET_LANES;
        __m256i old = _mm256_loadu_si256(&vectors[i]);
        __m256i rotated = _mm256_permute4x64_epi64(old, _MM_SHUFFLE(2, 1, 0, 3));
        __m256i moved = _mm256_blend_epi32(rotated, carried, 3);
        __m256i numbers = _mm256_setr_epi64x(first, first + 1, first + 2, first + 3);
        __m256i stays = _mm256_cmpgt_epi64(numbers, last_moved);
        _mm256_storeu_si256(&vectors[i], _mm256_blendv_epi8(moved, old, stays));
        carried = rotated;
    }
}

/* A toucher. */
BY_VECTOR enum finding set_touch_by_vector(uint64_t *set, uint32_t ways, uint64_t tag)
{
    const uint64_t oldest = set[ways - 1],
                   matches = set_match_by_vector(set, ways, tag, UINT64_MAX);
    set_push_by_vector(set, ways, tag, (uint32_t)__builtin_ctzll(matches | (uint64_t)1 << ways));
    return (matches == 0) * (oldest != 0 ? ABSENT : NOT_KNOWN);
}

#endif
