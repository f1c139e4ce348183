/* The tally may be flat, which is faster, for as long as no two chunks that the program can access
 * have one slot. So each range claims its slots before it is accessed. */
#ifndef DATA_FLAT_H
#define DATA_FLAT_H

#include <superdbi.h>

/* For callbacks. */
void flat_claim_all(void);
void flat_claim(uint64_t start, uint64_t end);
void flat_claim_heap(uint64_t end);

/* Whether any claim has failed since flat_claim_all. */
bool flat_has_conflict(void);

/* Whether the chunk has its slot. It gets one that is free. */
bool flat_is_for(uint64_t address);

#endif
