/* Which memory is code, and whether it still is what was translated.
 *
 * A lane misses the slices that other lanes run, so it cannot follow the program's mappings.
 * Instead it keeps a fingerprint of each page that it has translated from. Code that can change
 * with no system call is volatile: there, each translation checks its own bytes.
 */
#ifndef TRANSLATE_CODE_MAP_H
#define TRANSLATE_CODE_MAP_H

#include "slice/contract/address_space.h"
#include "slice/translate/cache.h"

struct code_map {
    UT_array regions; /* the executable ones, outside the lane */
    struct code_page *pages;
    bool is_guarded; /* some are execute-only, and a protection key forbids reading them */
};

void code_map_init(struct code_map *map);

/* Forgets the pages; for when the cache has been cleared. */
void code_map_clear(struct code_map *map);

void code_map_reload(struct code_map *map);

/* The engine must read execute-only code, and the program must fault if it tries. */
void code_map_let_engine_read(const struct code_map *map, bool lets);

/* Whether two executable addresses agree in their low 32 bits. */
bool code_map_has_aliases(const struct code_map *map);

bool code_map_overlaps(const struct code_map *map, struct range range);

/* The executable region that holds `address`, or NULL. */
const struct region *code_map_find(const struct code_map *map, guest_addr address);

/* A number for the executable page at `address`, which changes with its bytes unless it is
 * volatile, and with the place in a file that they come from. */
uint64_t code_map_identify(const struct code_map *map, guest_addr page);

bool region_is_volatile(const struct region *region);

/* Notes that the block at `code.start` was translated from `code`. */
void code_map_note_block(struct code_map *map, struct range code);

/* Drops the blocks of the pages in `range` that have changed. Returns how many. */
uint64_t code_map_drop_changed(struct code_map *map, struct cache *cache, struct range range);

#endif
