/* How far apart the uses of data lie, which the blocks that run do not tell.
 *
 * One line in 64 is watched, by a hash of its address. Its reuse distances among the watched lines
 * give the misses of caches of many sizes, to scale. A slice knows every distance but that of its
 * first touch of a line. It logs those touches, and then its lines in the order of their last.
 */
#ifndef BBV_REUSE_H
#define BBV_REUSE_H

#include "vectors.h"

void reuse_setup(void);
void reuse_instrument(sdbi_insn *insn);
void reuse_begin_slice(void);

/* The log is the last of a part's data. */
void reuse_write_log(void);
void reuse_read_log(uint64_t misses[CACHE_SIZES]);

#endif
