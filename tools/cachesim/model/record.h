/* One access that has missed a first level. */
#ifndef CACHESIM_RECORD_H
#define CACHESIM_RECORD_H

#include <superdbi_cache.h>

enum {
    KINDS = SDBI_CACHE_WRITE + 1,
    ACCESS_MAX_BYTES = 64,
    PLACES_MAX = 1 << 24,
};

/* Stored parts hold these. */
struct __attribute__((packed)) record {
    uint64_t address;
    uint32_t what; /* from record_what */
    uint64_t pc;
};

static inline sdbi_cache_kind kind_of_access(sdbi_memory operand)
{
    return operand.reads ? SDBI_CACHE_READ : SDBI_CACHE_WRITE;
}

static inline unsigned size_of_access(sdbi_memory operand)
{
    return operand.size != 0 && operand.size < ACCESS_MAX_BYTES ? operand.size : ACCESS_MAX_BYTES;
}

static inline uint32_t record_what(uint64_t place, unsigned kind, unsigned size)
{
    return (uint32_t)place << 8 | (size - 1) << 2 | kind;
}

static inline unsigned record_kind(const struct record *record)
{
    return record->what & 3;
}

static inline unsigned record_size(const struct record *record)
{
    return (record->what >> 2 & (ACCESS_MAX_BYTES - 1)) + 1;
}

static inline uint64_t record_place(const struct record *record)
{
    return record->what >> 8;
}

#endif
