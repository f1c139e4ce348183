/* In a lane: finds the line of the program's own that has led to an allocation or a mapping. */
#ifndef DATA_SITES_H
#define DATA_SITES_H

#include "../base/items.h"

/* A frame's registers, as they are once its callee has returned. */
struct caller {
    uint64_t pc, rsp, rbp;
};

/* `kind` is ITEM_HEAP or ITEM_MAPPING. */
struct item *sites_find(enum item_kind kind, struct caller caller);

/* For when other code may have come to an address. */
void sites_forget_addresses(void);

#endif
