/* The probes of one image. The caller holds the lock. */
#ifndef CODE_SITES_H
#define CODE_SITES_H

#include "probes/code/areas.h"
#include "probes/code/image_code.h"
#include "tools/base/probe_calls.h"

struct sites {
    struct image_code code;
    struct areas areas;
    struct site *table;
    void *moved; /* a tsearch tree of the ranges of code that they have moved */
};

/* As their namesakes in struct probe_calls. */
const char *sites_check(struct sites *sites, const struct probe_place *place, enum probe_role role);
guest_addr sites_original(struct sites *sites, const struct probe_place *place);
void sites_add(struct sites *sites, const struct probe_place *place, const struct probe_call *call);

/* Whether the place has its jump already, so that a further call changes no code. */
bool sites_include(const struct sites *sites, const struct probe_place *place);

/* Makes what has been added so far part of the functions themselves, so that it is never lifted. */
void sites_settle(struct sites *sites);

/* From now on the functions run without the tool. Other threads may run meanwhile. */
void sites_lift(struct sites *sites);

/* For an image that is gone. */
void sites_release(struct sites *sites);

#endif
