/* Memory for generated code and its slots, within reach of rip from all of one image. */
#ifndef CODE_AREAS_H
#define CODE_AREAS_H

#include "slice/x86/emit.h"

enum {
    AREA_PIECE_BYTES = 32 * KIB, /* the most that one piece of code may take */
};

struct areas {
    struct range near; /* the image */
    struct area *list;
};

/* Code is written between these two. Other threads may run earlier pieces meanwhile. The second
 * returns where the piece starts. */
struct emitter areas_begin(struct areas *areas);
guest_addr areas_end(struct areas *areas, struct emitter e);

/* A word that stays writable. Call it between the two. */
uint64_t *areas_add_slot(struct areas *areas, uint64_t value);

void areas_release(struct areas *areas);

/* Writes a jump over the code at `from`, which is then left with that protection. */
void patch_jump(guest_addr from, guest_addr to, int protection);

#endif
