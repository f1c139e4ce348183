/* The memory that all lanes of a tool with sdbi_main share. Beside a lane that is a segment, it is
 * one more of those. Otherwise it is files in memory, each four times as large as the last. */
#include "slice/lane/lane.h"
#include "tools/sdk/tool.h"

#include <errno.h>
#include <string.h>
#include <superdbi_main.h>
#include <sys/param.h>
#include <sys/shm.h>

#define FIRST_FILE_BYTES MIB
#define LARGEST_SPARE_BYTES GIB

enum {
    ALIGNMENT = 64,
};

static struct range spare;
static uint64_t used_bytes;

int shared_memory_attach(void)
{
    int segment = lane.entry.shared_segment;
    return segment >= 0 ? segment_attach(segment, LANE_SHARED, SHM_REMAP) : 0;
}

static struct range find_room(size_t size)
{
    const struct range whole = {LANE_SHARED, LANE_SHARED + LANE_SHARED_BYTES};
    if (spare.start == 0 && backing.segment >= 0 && heap_give_up(whole) &&
        segment_create(&lane.entry.shared_segment, whole.start, LANE_SHARED_BYTES, SHM_REMAP) == 0)
        return whole;
    const uint64_t bytes = size + MIN(MAX(3 * used_bytes, FIRST_FILE_BYTES), LARGEST_SPARE_BYTES);
    void *place = outside_map_zeros(bytes);
    if (place == MAP_FAILED)
        sdbi_refuse("there is no shared memory for the tool: %s", strerror(errno));
    return (struct range){(uint64_t)place, (uint64_t)place + bytes};
}

void *sdbi_shared_memory(size_t size)
{
    if (!lane.has_main || tool_has_started())
        tool_misuse("sdbi_shared_memory may only be called in sdbi_main");
    if (size > LANE_SHARED_BYTES - used_bytes)
        sdbi_refuse("the tool asks for more than 8 GiB of shared memory");
    size = roundup(size, ALIGNMENT);
    if (spare.start == 0 || size > range_bytes(spare))
        spare = find_room(size);
    void *memory = (void *)spare.start;
    spare.start += size;
    used_bytes += size;
    return memory;
}
