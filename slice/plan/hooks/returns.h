/* The returns that changing routines wait for, having called one of the program's functions.
 *
 * A return is known by its slot, the place of its return address, which also tells threads apart.
 * longjmp and exceptions leave a function with no return. A later call from the same place would
 * then seem to end the earlier one, so every call instruction that has been waited for is watched.
 */
#ifndef HOOKS_RETURNS_H
#define HOOKS_RETURNS_H

#include "slice/x86/instruction.h"

#include <utarray.h>
#include <uthash.h>

struct awaited_return {
    guest_addr slot, address;
    void (*abandon)(struct awaited_return *awaited); /* called if it can no longer come */
    struct awaited_return *outer;                    /* of a function that has made a tail call */
    UT_hash_handle hh;
};

extern struct returns {
    UT_array sites; /* the return addresses so far */
    uint64_t total; /* how many returns have been awaited */
} returns;

void returns_await(struct awaited_return *awaited);

/* The innermost at `slot`, or NULL. The second takes it, if it is to `address`. */
struct awaited_return *returns_find(guest_addr slot);
struct awaited_return *returns_take(guest_addr slot, guest_addr address);

/* Whether any is awaited at an address with the same low 32 bits, as lookups compare them. */
bool returns_are_awaited_at(guest_addr address);

/* Whether the instruction needs the two routines below. The first returns whether the second must
 * be called. */
bool returns_watch_call(const struct instruction *instruction);
uint64_t returns_note_call_quickly(guest_addr stack_pointer);
void returns_note_call(guest_addr stack_pointer);

#endif
