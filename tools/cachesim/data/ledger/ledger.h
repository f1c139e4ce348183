/* In `reduce`: knows what lies at each address as of the notes so far, and charges events to it. */
#ifndef DATA_LEDGER_H
#define DATA_LEDGER_H

#include "../base/items.h"

/* As in struct listener. */
void ledger_take_note(const void *bytes, size_t size);
void ledger_charge(uint64_t address, size_t event);

/* Adds the part's charges to rows of EVENTS columns, by the items' keys; or with no table, drops
 * them. */
void ledger_close_part(sdbi_table *totals);

#endif
