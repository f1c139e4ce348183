/* Where the symbols of -start and -stop lie: at every function or label of that name, in any of the
 * program's images, and at whatever an IFUNC of that name has chosen. In a viewer's lane, the
 * debugger's points take their place. */
#ifndef INSTRUMENT_MARKS_H
#define INSTRUMENT_MARKS_H

#include "slice/contract/instruction.h"
#include "slice/contract/job.h"

#include <utarray.h>

struct watched_accesses {
    bool reads, writes;
};

/* Until this is called, there are none. */
void marks_init(const struct windows *windows);

/* Call when the images may have changed. */
void marks_note_change(void);

/* Each of these addresses becomes a MARK_START. */
void marks_set_breakpoints(const UT_array *addresses, struct watched_accesses accesses);

/* These allocate nothing. A block ends before a mark, and after an access that is watched. Where
 * both marks lie, it is MARK_STOP, at which all JITs with marks stop. */
enum mark marks_find(guest_addr pc);
bool marks_watch(const struct instruction *instruction);

/* At STOP_MARK: the one that the program passes. It may be none, as when memcpy is marked, and
 * memmove has led to the same code. */
enum mark marks_find_passed(const struct registers *registers);

/* The most that this lane has found by that name so far. */
enum sighting_kind marks_sighting(enum mark mark);

#endif
