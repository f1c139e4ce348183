#include "slice/contract/pagemap.h"

#include "slice/contract/job.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* The kernel's struct pm_scan_arg and its kin, which older headers lack. */
struct scan_request {
    uint64_t size, flags, start, end, walk_end, vec, vec_len, max_pages;
    uint64_t category_inverted, category_mask, category_anyof_mask, return_mask;
};

struct scan_result {
    uint64_t start, end, categories;
};

#define SCAN_IOCTL _IOWR('f', 16, struct scan_request)

enum {
    SCAN_PRESENT = 1 << 3,
    SCAN_SWAPPED = 1 << 4,
};

int pagemap_open(struct pagemap *map, pid_t pid)
{
    *map = (struct pagemap){pid, address_space_open(pid, "pagemap"), {.icd = range_icd}};
    return map->fd < 0 ? -errno : 0;
}

void pagemap_close(struct pagemap *map)
{
    if (map->fd >= 0)
        close(map->fd);
    utarray_done(&map->holes);
}

/* Returns how many it has found, which is one at most, or -1. */
static int scan_for_page(const struct pagemap *map, struct range range, struct scan_result *found)
{
    return ioctl(map->fd, SCAN_IOCTL,
                 &(struct scan_request){.size = sizeof(struct scan_request),
                                        .start = range.start,
                                        .end = range.end,
                                        .vec = (uint64_t)found,
                                        .vec_len = 1,
                                        .max_pages = 1,
                                        .category_anyof_mask = SCAN_PRESENT | SCAN_SWAPPED,
                                        .return_mask = SCAN_PRESENT | SCAN_SWAPPED});
}

bool pagemap_can_skip(const struct pagemap *map)
{
    return scan_for_page(map, (struct range){0, PAGE_BYTES}, &(struct scan_result){0}) >= 0;
}

static int compare_with_range(const void *address, const void *element)
{
    const struct range *range = element;
    return *(const guest_addr *)address < range->start ? -1
                                                       : *(const guest_addr *)address >= range->end;
}

/* The first page of `rest` that is not known to be empty. */
static guest_addr skip_empty(const struct pagemap *map, struct range rest)
{
    struct scan_result found = {0};
    int count = scan_for_page(map, rest, &found);
    if (count >= 0)
        return count > 0 ? found.start : rest.end;
    const struct range *hole = utarray_len(&map->holes) > 0
                                   ? utarray_find(&map->holes, &rest.start, compare_with_range)
                                   : NULL;
    return hole != NULL ? MIN(hole->end, rest.end) : rest.start;
}

/* It skips only after a stretch that was empty, so dense memory pays nothing for that. */
int pagemap_visit(const struct pagemap *map, struct range range,
                  bool (*visit)(void *context, guest_addr page, uint64_t entry), void *context)
{
    uint64_t entries[4096];
    for (guest_addr page = range.start; page < range.end;) {
        size_t count = MIN(COUNT_OF(entries), (range.end - page) / PAGE_BYTES);
        int err = file_read_at(map->fd, entries, count * sizeof *entries,
                               page / PAGE_BYTES * sizeof *entries);
        if (err)
            return err;
        bool is_empty = true;
        for (size_t i = 0; i < count; i++, page += PAGE_BYTES) {
            if (!(entries[i] & (PAGEMAP_PRESENT | PAGEMAP_SWAPPED)))
                continue;
            is_empty = false;
            if (!visit(context, page, entries[i]))
                return -ECANCELED;
        }
        if (is_empty && page < range.end)
            page = skip_empty(map, (struct range){page, range.end});
    }
    return 0;
}

static bool note_touched(void *ranges, guest_addr page, uint64_t entry)
{
    (void)entry;
    ranges_append(ranges, (struct range){page, page + PAGE_BYTES});
    return true;
}

int pagemap_find_touched(const struct pagemap *map, struct range range, UT_array *ranges)
{
    return pagemap_visit(map, range, note_touched, ranges);
}

struct own_pages {
    UT_array *written;
    int64_t bytes;
};

/* A fork shares every private page, so one that is mapped only once has been written since.
 * The kernel does not tell that of a page in swap. */
static bool note_if_own(void *context, guest_addr page, uint64_t entry)
{
    struct own_pages *own = context;
    if (entry & PAGEMAP_FILE_OR_SHARED)
        return true;
    own->bytes += PAGE_BYTES;
    return !(entry & (PAGEMAP_EXCLUSIVE | PAGEMAP_SWAPPED)) ||
           note_touched(own->written, page, entry);
}

int64_t pagemap_find_written(const struct pagemap *map, const UT_array *regions, UT_array *written)
{
    struct own_pages own = {written, 0};
    const struct region *region;
    ARRAY_FOREACH (region, regions) {
        if (region->shared || !(region->protection & PROT_READ) ||
            range_contains((struct range){SCRATCH_START, RESERVED_END}, region->range.start))
            continue;
        int err = pagemap_visit(map, region->range, note_if_own, &own);
        if (err)
            return err;
    }
    return own.bytes;
}
