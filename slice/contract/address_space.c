#include "slice/contract/address_space.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* The vsyscall page lies above this, and is no real mapping. */
#define USER_ADDRESS_LIMIT ((uint64_t)1 << 63)

const UT_icd region_icd = {.sz = sizeof(struct region)};
const UT_icd range_icd = {.sz = sizeof(struct range)};

int address_space_open(pid_t pid, const char *name)
{
    char path[64];
    if (pid == 0)
        snprintf(path, sizeof path, "/proc/self/%s", name);
    else
        snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

/* start-end rwxp offset major:minor inode path */
struct region address_space_parse_line(char *line)
{
    struct region region = {0};
    region.range.start = strtoull(line, &line, 16);
    region.range.end = strtoull(line + 1, &line, 16);
    /* On x86, what can be written can be read. */
    region.protection = (line[1] == 'r' ? PROT_READ : 0) |
                        (line[2] == 'w' ? PROT_READ | PROT_WRITE : 0) |
                        (line[3] == 'x' ? PROT_EXEC : 0);
    region.shared = line[4] == 's';
    region.offset = strtoull(line + 5, &line, 16);
    unsigned device_major = (unsigned)strtoul(line, &line, 16);
    unsigned device_minor = (unsigned)strtoul(line + 1, &line, 16);
    region.device = makedev(device_major, device_minor);
    region.inode = strtoull(line, NULL, 10);
    return region;
}

int address_space_read(pid_t pid, UT_array *regions)
{
    int fd = address_space_open(pid, "maps");
    FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
    if (maps == NULL)
        return -errno;
    utarray_clear(regions);
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, maps) > 0) {
        struct region region = address_space_parse_line(line);
        if (region.range.start < USER_ADDRESS_LIMIT)
            utarray_push_back(regions, &region);
    }
    int err = ferror(maps) ? -EIO : 0;
    free(line);
    fclose(maps);
    return err;
}

char *address_space_find_path(pid_t pid, guest_addr start)
{
    FILE *maps = fdopen(address_space_open(pid, "maps"), "r");
    if (maps == NULL)
        return NULL;
    char *line = NULL, *path = NULL;
    size_t capacity = 0;
    while (path == NULL && getline(&line, &capacity, maps) > 0) {
        const char *name = strchr(line, '/');
        if (name != NULL && address_space_parse_line(line).range.start == start)
            path = strndup(name, strcspn(name, "\n"));
    }
    free(line);
    fclose(maps);
    return path;
}

void ranges_append(UT_array *ranges, struct range range)
{
    struct range *last = utarray_back(ranges);
    if (last != NULL && range.start >= last->start && range.start <= last->end)
        last->end = range.end > last->end ? range.end : last->end;
    else if (range.start < range.end)
        utarray_push_back(ranges, &range);
}

int ranges_compare(const void *a, const void *b)
{
    guest_addr left = ((const struct range *)a)->start, right = ((const struct range *)b)->start;
    return (left > right) - (left < right);
}

void ranges_tidy(UT_array *ranges)
{
    UT_array given = *ranges;
    utarray_init(ranges, &range_icd);
    if (utarray_len(&given) > 0)
        utarray_sort(&given, ranges_compare);
    const struct range *range;
    ARRAY_FOREACH (range, &given)
        ranges_append(ranges, *range);
    utarray_done(&given);
}
