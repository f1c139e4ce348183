#include "master/lanes/mapping.h"

#include "slice/contract/address_space.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/shm.h>

void *lane_map_core(const struct lane_entry *entry, int file, bool is_in_place)
{
    void *place = is_in_place ? (void *)entry->core.range.start : NULL;
    if (file < 0)
        return shmat(entry->segment, place, is_in_place ? SHM_EXEC : 0);
    return mmap(place, range_bytes(entry->core.range),
                is_in_place ? LANE_PROTECTION : PROT_READ | PROT_WRITE,
                MAP_SHARED | (is_in_place ? MAP_FIXED : 0), file, (off_t)entry->core.offset);
}

/* A mere reservation does no harm. */
guest_addr lane_find_clash(pid_t pid)
{
    struct regions regions = {0};
    guest_addr clash = 0;
    (void)!address_space_read(pid, &regions);
    EACH_ITEM (region, &regions) {
        if (clash == 0 && region->protection != PROT_NONE &&
            ranges_overlap(region->range, LANE_SPAN))
            clash = MAX(region->range.start, LANE_START);
    }
    free(regions.items);
    return clash;
}
