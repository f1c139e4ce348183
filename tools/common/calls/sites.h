/* The instructions that change the calls under way, and the records that they write. */
#ifndef CALLS_SITES_H
#define CALLS_SITES_H

#include "notes.h"

enum site_kind {
    SITE_CALL,
    SITE_RETURN,
    SITE_INDIRECT_CALL,
    SITE_JUMP,
    SITE_LEAP, /* a jump after rsp has been loaded, as in longjmp or a switch of coroutines */
    SITE_SYSCALL,
};

struct site {
    struct edge *edge;       /* of a direct call */
    uint64_t return_address; /* 0 if that lies in another function, so that no return is plain */
    struct node *node;
    uint8_t kind;
    bool is_in_stub;
    uint8_t work[METERS_MAX]; /* its own, which the meters lack */
};

/* Only as many meters are there as the settings have. */
struct passage {
    uint32_t site;
    uint32_t next_miss;             /* the low bits of sdbi_next_miss */
    uint64_t stack_pointer, target; /* once it has run; a system call has its number for a target */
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
extern uint64_t site_meters[METERS_MAX];
extern sdbi_buffer *site_passages;

static inline size_t passage_bytes(size_t meters)
{
    return sizeof(struct passage) + meters * sizeof(uint64_t);
}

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

#endif
