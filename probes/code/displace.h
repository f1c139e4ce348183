/* Making room for a probe's jump: which instructions must move, and their copy. */
#ifndef CODE_DISPLACE_H
#define CODE_DISPLACE_H

#include "probes/code/areas.h"
#include "probes/code/image_code.h"
#include "tools/base/probe_calls.h"

bool instruction_is_padding(const struct instruction *instruction);

/* Sets `moved` and returns NULL, or says why there is no room. */
const char *displace_plan(struct image_code *code, const struct probe_place *place,
                          struct range *moved);

/* Returns a copy that does as those instructions did, and goes on in the original. */
guest_addr displace_copy(struct image_code *code, struct areas *areas, struct range moved);

#endif
