/* Repeats the master's changes to its address space. Nothing mapped here reaches outside the
 * slice: files are mapped privately. */
#ifndef SLICE_MAPPINGS_H
#define SLICE_MAPPINGS_H

#include "slice/contract/journal.h"
#include "slice/jit/jit.h"

void mappings_apply(struct jit *jit, enum record_kind kind, const struct mapping_record *record);

/* Call once a slice, before the first record. */
void mappings_begin(void);

/* For what a call may have written. */
void mappings_write(guest_addr address, const uint8_t *bytes, size_t size);

/* Writes to memory that may be read-only, or hold code. */
void mappings_force_write(struct jit *jit, guest_addr address, const void *bytes, size_t size);

#endif
