/* The instructions that change the calls under way, and the records that they write. */
#ifndef CALLS_SITES_H
#define CALLS_SITES_H

#include "notes.h"
#include "stack.h"

enum site_kind {
    SITE_CALL,
    SITE_STUB_CALL,
    SITE_INDIRECT_CALL,
    SITE_RETURN,
    SITE_JUMP,
    SITE_LEAP, /* a jump after rsp has been loaded, as in longjmp or a switch of coroutines */
    SITE_SIGNAL_RETURN,
    SITE_THREAD_EXIT,
    SITE_KINDS = 8,
};

struct site {
    uint16_t work[METERS_MAX]; /* its block's, if the meters lack that */
    uint8_t kind;
    bool is_in_stub;
    uint64_t return_address; /* 0 if that lies in another function, so that no return is plain */
    struct link direct;      /* of a direct call */
    struct node *node;
    const uint32_t *own_frame; /* its function's */

    /* Where an indirect call has led last, or the stub of a direct one. */
    uint64_t target, generation;
    struct link aimed;
};

/* Only as many meters are there as the settings have. */
struct passage {
    uint32_t site;                  /* its number times SITE_KINDS, plus its kind */
    uint32_t next_miss;             /* the low bits of sdbi_next_miss */
    uint64_t stack_pointer, target; /* once it has run */
    uint64_t meters[];
};

/* Where an edge leads, for one address. */
struct destination {
    const void *origin;
    uint64_t target, generation;
    struct edge *edge;
    enum arrival arrival;
};

extern struct site *sites;

/* The meters are added to as a block starts, so a fault leaves them wrong. The counts are exact,
 * but arrive late. */
extern uint64_t site_meters[METERS_MAX], site_counts[METERS_MAX];

extern sdbi_buffer *site_passages;

static inline size_t passage_bytes(size_t meters)
{
    return sizeof(struct passage) + meters * sizeof(uint64_t);
}

/* From the `ucontext_t` at that address. */
struct interruption sites_read_interruption(uint64_t context);

/* What a passage names it by. Code is instrumented again and again, so equal sites share that. The
 * site's padding must be zeros. */
uint64_t sites_number(const struct site *site);

/* The lane's own. */
struct edge *sites_find_edge(struct node *site, struct node *callee);

/* The line at an address of the program. All code in no image is one line of one function. */
struct node *sites_find_line(uint64_t address);

/* For when addresses may have come to mean other code. */
void sites_forget_destinations(void);

const struct destination *sites_look_up(struct node *site, uint64_t target);

enum {
    DESTINATION_BITS = 13,
};

extern struct destination site_destinations[1 << DESTINATION_BITS];
extern uint64_t site_generation;

static inline struct destination *sites_slot_for(const struct node *site, uint64_t target)
{
    return &site_destinations[((uint64_t)site + target * 0x10001) * 0x9e3779b97f4a7c15 >>
                              (64 - DESTINATION_BITS)];
}

/* It lasts until the next call. */
static inline const struct destination *sites_find_destination(struct node *site, uint64_t target)
{
    const struct destination *known = sites_slot_for(site, target);
    return known->origin == site && known->target == target && known->generation == site_generation
               ? known
               : sites_look_up(site, target);
}

/* The edge from a call's site to `target`. */
static inline const struct link *sites_aim(struct site *site, uint64_t target)
{
    if (__builtin_expect(site->target != target || site->generation != site_generation, false)) {
        site->aimed = link_of(sites_find_destination(site->node, target)->edge);
        site->target = target;
        site->generation = site_generation;
    }
    return &site->aimed;
}

#endif
