/* Finds the empty parts of huge mappings on a kernel whose pagemap cannot skip them, where reading
 * that takes a second for each terabyte.
 *
 * smaps does skip them, but tells only each mapping's total. So a mapping is split by advice that
 * changes nothing that matters, and the pieces that hold pages are split again.
 */
#ifndef CONTRACT_HOLES_H
#define CONTRACT_HOLES_H

#include "slice/contract/pagemap.h"

/* Calls madvise in the process. */
typedef void holes_adviser(void *context, struct range range, int advice);

/* Fills in `map->holes`, if that is of use. The mappings end up as they were. */
void holes_find(struct pagemap *map, const UT_array *regions, holes_adviser *advise, void *context);

#endif
