/* Lists the program's mappings for a tool, and finds the running thread's stack among them. */
#include "slice/contract/address_space.h"
#include "slice/contract/job.h"
#include "slice/plan/program/runtime.h"

#include <errno.h>
#include <string.h>
#include <superdbi.h>
#include <sys/mman.h>

static bool is_plain_memory(const struct region *region)
{
    return (region->protection & PROT_WRITE) && region->inode == 0 &&
           !ranges_overlap(region->range, RESERVED_RANGE);
}

/* The kernel puts the first thread's stack above all else. It may grow down to the next mapping. */
static sdbi_stack find_first_stack(const struct regions *regions)
{
    for (size_t i = regions->count; i-- > 1;) {
        if (is_plain_memory(&regions->items[i]))
            return (sdbi_stack){regions->items[i - 1].range.end, regions->items[i].range.end};
    }
    return (sdbi_stack){0};
}

static sdbi_stack find_stack_below(const struct regions *regions, guest_addr thread_pointer)
{
    guest_addr start = thread_pointer;
    for (size_t i = regions->count; i-- > 0;) {
        const struct region *region = &regions->items[i];
        if (is_plain_memory(region) && range_contains(region->range, start - 1))
            start = region->range.start;
    }
    return start < thread_pointer ? (sdbi_stack){start, thread_pointer} : (sdbi_stack){0};
}

/* Lists just the plain memory that reaches up to `end`. With thousands of threads, to read all
 * mappings for each would take long. Returns false if the kernel cannot be asked for one. */
static bool query_below(guest_addr end, struct regions *regions)
{
    struct region region, joined = {{end, end}, .protection = PROT_WRITE};
    int err;
    while ((err = address_space_query(0, joined.range.start - 1, &region)) == 0 &&
           is_plain_memory(&region))
        joined.range.start = region.range.start;
    regions->count = 0;
    regions_push(regions, joined);
    return err == 0 || err == -ENOENT;
}

sdbi_stack sdbi_thread_stack(void)
{
    static struct regions regions;
    if (!runtime.has_program)
        return (sdbi_stack){0};
    guest_addr thread_pointer;
    sdbi_context_read(sdbi_current_context(), SDBI_FS_BASE, &thread_pointer, sizeof thread_pointer);
    const bool is_first = sdbi_thread_system_id() == runtime.pid;
    if ((is_first || !query_below(thread_pointer, &regions)) &&
        address_space_read(0, &regions) != 0)
        return (sdbi_stack){0};
    return is_first ? find_first_stack(&regions) : find_stack_below(&regions, thread_pointer);
}

void sdbi_each_mapping(void (*take)(uint64_t start, uint64_t end))
{
    static struct regions regions;
    if (!runtime.has_program)
        return;
    const int err = address_space_read(0, &regions);
    if (err)
        sdbi_refuse("the program's mappings cannot be read: %s", strerror(-err));
    EACH_ITEM (region, &regions) {
        const bool is_kernels = (int64_t)region->range.start < 0;
        if (region->protection != PROT_NONE && !is_kernels &&
            !ranges_overlap(region->range, RESERVED_RANGE))
            take(region->range.start, region->range.end);
    }
}
