/* The parts of a mapping that may hold anything but zeros. Only those are copied into snapshots or
 * checksummed, since reading a hole would take time and, in shared memory, fill it. */
#ifndef MEMORY_EXTENTS_H
#define MEMORY_EXTENTS_H

#include "master/memory/views.h"
#include "master/record/call.h"
#include "slice/contract/pagemap.h"

/* Appends them in order to `extents`, an empty array of struct range. `view` is one of a file or of
 * shared memory. */
void extents_of_view(const struct view *view, const struct pagemap *map, UT_array *extents);
void extents_of_region(const struct views *views, const struct region *region,
                       const struct pagemap *map, UT_array *extents);

/* Anonymous shared memory cannot be asked for its holes. So if the call that has just mapped
 * `range` has made much of that, this puts a memfd in its place. Returns the file, or NULL. */
struct mapped_file *extents_back_with_file(struct views *views, struct tracee *t,
                                           const struct call *call, struct range range,
                                           uint64_t protection);

#endif
