/* In a slice: counts events by address, until their item is known or they are sent to the ledger.
 *
 * The slice knows the owners of images' memory, and of the blocks that it has seen allocated since
 * the last flush. All else is counted by granule, for the ledger to resolve before it hears of
 * those blocks. A flush may come at any time, and changes no result.
 *
 * Accesses are counted inline, and so run ahead of misses, which come in batches. What an allocator
 * does in between waits in a queue, and takes effect when the misses before it have been run.
 */
#ifndef DATA_COUNTS_H
#define DATA_COUNTS_H

#include "../base/call.h"

void counts_setup(void);

/* What a slice that failed has left behind is dropped. */
void counts_begin_slice(void);

/* For routines that have been given sdbi_next_miss, and that are followed by sdbi_tally_switch. The
 * second ends a call, which may have made a block. */
void counts_enter_allocator(const sdbi_miss *next);
void counts_leave_allocator(const sdbi_miss *next, struct block block, struct item *item);

/* As in struct addon and struct listener. */
const sdbi_miss *counts_advance(const sdbi_miss *next, const sdbi_miss *end);
void counts_charge(uint64_t address, size_t event);
void counts_before_log(uint64_t address);

/* These send the ledger all that is known, of the range at least, and forget it. */
void counts_flush(void);
void counts_flush_range(uint64_t start, uint64_t end);

/* For a callback, after claims of flat.h. */
void counts_heed_claims(void);

/* For a callback, after a flush: the thread is in no allocator, as far as the slice knows. */
void counts_begin_turn(sdbi_stack stack);

#endif
