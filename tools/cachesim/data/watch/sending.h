/* Settles a chunk's counters: what has a known item goes to that, and the rest to the ledger. */
#ifndef DATA_SENDING_H
#define DATA_SENDING_H

#include "shadow.h"

/* Its counts, and then its blocks. */
void sending_send_chunk(const struct shadow *shadow);

#endif
