#include "probes/code/areas.h"

#include "tools/base/invariant.h"
#include "tools/sdk/tool.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <utlist.h>

#define CODE_BYTES (192 * KIB)
#define AREA_BYTES (256 * KIB) /* the code, and then the slots */
#define REACH_BYTES (2 * GIB - MIB)
#define PIECE_ALIGNMENT 16
#define PIECE_SLOTS 1024

struct area {
    uint8_t *start, *free_code;
    uint64_t *free_slot;
    struct area *next;
};

static void protect(struct range range, int protection)
{
    guest_addr start = page_floor(range.start);
    if (mprotect((void *)start, page_ceiling(range.end) - start, protection) != 0)
        sdbi_refuse("probes cannot change the program's code: mprotect: %s", strerror(errno));
}

/* The kernel takes the hint if it is free, and else chooses a place, which may do too. */
static uint8_t *try_place(struct range near, guest_addr hint)
{
    uint8_t *mapped =
        mmap((void *)hint, AREA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapped == MAP_FAILED)
        sdbi_refuse("there is no memory for probes: %s", strerror(errno));
    guest_addr start = (guest_addr)mapped;
    if (MAX(start + AREA_BYTES, near.end) - MIN(start, near.start) < REACH_BYTES)
        return mapped;
    munmap(mapped, AREA_BYTES);
    return NULL;
}

/* Below the image if it can, since the program's heap grows from the end of the main one. */
static uint8_t *find_place(struct range near)
{
    uint8_t *place = NULL;
    for (uint64_t gap = AREA_BYTES; place == NULL && gap < MIN(near.start, REACH_BYTES);
         gap += AREA_BYTES)
        place = try_place(near, near.start - gap);
    for (uint64_t gap = REACH_BYTES; place == NULL && gap > range_bytes(near) + AREA_BYTES;
         gap -= AREA_BYTES)
        place = try_place(near, near.start + gap - AREA_BYTES);
    if (place == NULL)
        sdbi_refuse("there is no room for probes within 2 GiB of the code at %#lx", near.start);
    return place;
}

static bool has_room(const struct area *area)
{
    return area != NULL && area->free_code + AREA_PIECE_BYTES <= area->start + CODE_BYTES &&
           (uint8_t *)(area->free_slot + PIECE_SLOTS) <= area->start + AREA_BYTES;
}

static struct range find_piece(const struct area *area)
{
    guest_addr start = (guest_addr)area->free_code;
    return (struct range){start, start + AREA_PIECE_BYTES};
}

struct emitter areas_begin(struct areas *areas)
{
    if (!has_room(areas->list)) {
        struct area *area = tool_allocate(sizeof *area);
        area->free_code = area->start = find_place(areas->near);
        area->free_slot = (uint64_t *)(area->start + CODE_BYTES);
        LL_PREPEND(areas->list, area);
    }
    protect(find_piece(areas->list), PROT_READ | PROT_WRITE | PROT_EXEC);
    return (struct emitter){areas->list->free_code};
}

guest_addr areas_end(struct areas *areas, struct emitter e)
{
    struct range piece = find_piece(areas->list);
    INVARIANT((guest_addr)e.at <= piece.end);
    protect(piece, PROT_READ | PROT_EXEC);
    areas->list->free_code = (uint8_t *)roundup((guest_addr)e.at, PIECE_ALIGNMENT);
    return piece.start;
}

uint64_t *areas_add_slot(struct areas *areas, uint64_t value)
{
    struct area *area = areas->list;
    INVARIANT((uint8_t *)area->free_slot < area->start + AREA_BYTES);
    *area->free_slot = value;
    return area->free_slot++;
}

void areas_release(struct areas *areas)
{
    while (areas->list != NULL) {
        struct area *area = areas->list;
        areas->list = area->next;
        munmap(area->start, AREA_BYTES);
        free(area);
    }
}

void patch_jump(guest_addr from, guest_addr to, int protection)
{
    struct range jump = {from, from + JUMP_BYTES};
    protect(jump, PROT_READ | PROT_WRITE | PROT_EXEC);
    emit_jump(&(struct emitter){(uint8_t *)from}, (const uint8_t *)to);
    protect(jump, protection);
}
