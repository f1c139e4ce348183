/* Brings the program's fetches and accesses to the detailed model's sieve, as misses of superdbi's
 * LRUs.
 *
 * Those have the sieve's sets and one way. So they keep to themselves only a further use of a set's
 * newest line, which changes nothing. But an inclusive level can remove even that line, and then
 * all must bypass them.
 */
#ifndef CACHESIM_TAPS_H
#define CACHESIM_TAPS_H

#include "detailed.h"

/* For `setup`, after all other LRUs are made. */
void taps_create(struct detailed *detailed);

void taps_instrument(sdbi_block *block, const sdbi_row *const *rows);

/* Takes the misses that are its own, and has `run_others` take the rest, in order. */
void taps_run(const sdbi_miss *misses, size_t count,
              void (*run_others)(const sdbi_miss *misses, size_t count));

/* For a change of core. It empties all LRUs, so the others' lines must have been taken. */
void taps_end_turn(void);

#endif
