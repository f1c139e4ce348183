/* Finds the running thread's stack among the mappings. */
#include "slice/contract/address_space.h"
#include "slice/contract/job.h"
#include "slice/instrument/runtime.h"

#include <superdbi.h>
#include <sys/mman.h>

static bool is_plain_memory(const struct region *region)
{
    return (region->protection & PROT_WRITE) && region->inode == 0 &&
           !ranges_overlap(region->range, RESERVED_RANGE);
}

/* The kernel puts it above all else, and it may grow down to the next mapping. */
static sdbi_stack find_first_stack(const UT_array *regions)
{
    const struct region *region = utarray_back(regions);
    while (region != NULL && !is_plain_memory(region))
        region = utarray_prev(regions, region);
    const struct region *below = region != NULL ? utarray_prev(regions, region) : NULL;
    return below != NULL ? (sdbi_stack){below->range.end, region->range.end} : (sdbi_stack){0};
}

static sdbi_stack find_stack_below(const UT_array *regions, guest_addr thread_pointer)
{
    guest_addr start = thread_pointer;
    for (const struct region *region = utarray_back(regions); region != NULL;
         region = utarray_prev(regions, region)) {
        if (is_plain_memory(region) && range_contains(region->range, start - 1))
            start = region->range.start;
    }
    return start < thread_pointer ? (sdbi_stack){start, thread_pointer} : (sdbi_stack){0};
}

sdbi_stack sdbi_thread_stack(void)
{
    static UT_array regions = {.icd.sz = sizeof(struct region)};
    if (!runtime.has_program || address_space_read(0, &regions) != 0)
        return (sdbi_stack){0};
    guest_addr thread_pointer;
    sdbi_context_read(sdbi_current_context(), SDBI_FS_BASE, &thread_pointer, sizeof thread_pointer);
    return sdbi_thread_system_id() == runtime.pid ? find_first_stack(&regions)
                                                  : find_stack_below(&regions, thread_pointer);
}
