/* IFUNCs. Such a symbol is a resolver, which returns the function that goes by its name. A choice
 * is learnt when the resolver returns it, from the master, or from the GOT entry that holds it. */
#ifndef HOOKS_IFUNCS_H
#define HOOKS_IFUNCS_H

#include "slice/contract/call_history.h"
#include "slice/instrument/images.h"

enum {
    IFUNCS_HASHED = 1 << 12,
    SEVERAL_IFUNCS = 1,
};

/* For translated code, by a hash of an address: the resolver of the one watched IFUNC that may have
 * chosen it, or 0, or SEVERAL_IFUNCS. */
extern __attribute__((visibility("hidden"))) guest_addr ifuncs_choosers[IFUNCS_HASHED];

static inline guest_addr *ifuncs_chooser(guest_addr chosen)
{
    return &ifuncs_choosers[(chosen >> 4) % IFUNCS_HASHED];
}

/* From now on its choices are kept track of. */
void ifuncs_watch(struct sdbi_function *ifunc);
bool ifuncs_are_watched(void);

/* Call for all code that is translated: a choice that lies in it needs new translations. */
void ifuncs_note_translated(struct range code);

/* Call once the slice's images are known, and the master has given its history. */
void ifuncs_begin_slice(void);

/* The resolver of a watched IFUNC has returned `chosen`. */
void ifuncs_note_choice(struct sdbi_function *ifunc, guest_addr chosen);

/* The watched IFUNC that has made this choice, if it is still mapped; or NULL. */
struct sdbi_function *ifuncs_find_chooser(const struct ifunc_choice *choice);

/* The resolver of the IFUNC that the GOT entry at `link` is for; or 0. Only images with a watched
 * IFUNC are searched. It is slow. */
guest_addr ifuncs_find_linked(guest_addr link);

#endif
