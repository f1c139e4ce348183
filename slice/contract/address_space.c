#include "slice/contract/address_space.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* The vsyscall page lies above this, and is no real mapping. */
#define USER_ADDRESS_LIMIT ((uint64_t)1 << 63)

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

int address_space_read(pid_t pid, struct regions *regions)
{
    int fd = address_space_open(pid, "maps");
    FILE *maps = fd < 0 ? NULL : fdopen(fd, "r");
    if (maps == NULL)
        return -errno;
    char buffer[PAGE_BYTES]; /* as much as one read gives; stdio would take a quarter */
    setvbuf(maps, buffer, _IOFBF, sizeof buffer);
    regions->count = 0;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, maps) > 0) {
        struct region region = address_space_parse_line(line);
        if (region.range.start < USER_ADDRESS_LIMIT)
            regions_push(regions, region);
    }
    int err = ferror(maps) ? -EIO : 0;
    free(line);
    fclose(maps);
    return err;
}

/* The kernel's struct procmap_query, which older headers lack. */
struct query {
    uint64_t size, query_flags, address, start, end, flags, page_size, offset, inode;
    uint32_t device_major, device_minor, name_size, build_id_size;
    uint64_t name, build_id;
};

int address_space_query(pid_t pid, guest_addr address, struct region *region)
{
    enum {
        READABLE = 1,
        WRITABLE = 2,
        EXECUTABLE = 4,
        SHARED = 8
    };
    struct query query = {sizeof query, .address = address};
    const int fd = address_space_open(pid, "maps");
    if (fd < 0)
        return -EBADF;
    const int err = ioctl(fd, _IOWR('f', 17, struct query), &query) == 0 ? 0 : -errno;
    close(fd);
    *region = (struct region){.range = {query.start, query.end},
                              .protection = (query.flags & READABLE ? PROT_READ : 0) |
                                            (query.flags & WRITABLE ? PROT_READ | PROT_WRITE : 0) |
                                            (query.flags & EXECUTABLE ? PROT_EXEC : 0),
                              .shared = query.flags & SHARED,
                              .offset = query.offset,
                              .device = makedev(query.device_major, query.device_minor),
                              .inode = query.inode};
    return err;
}

int address_space_find(pid_t pid, guest_addr address, struct region *region)
{
    int err = address_space_query(pid, address, region);
    if (err == 0 || err == -ENOENT)
        return err;
    struct regions regions = {0};
    err = address_space_read(pid, &regions) ?: -ENOENT;
    EACH_ITEM (each, &regions) {
        if (range_contains(each->range, address)) {
            *region = *each;
            err = 0;
        }
    }
    free(regions.items);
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

static void *make_room(void *items, size_t count, size_t *capacity, size_t item_bytes)
{
    if (count < *capacity)
        return items;
    *capacity = 2 * count + 8;
    items = reallocarray(items, *capacity, item_bytes);
    if (items == NULL)
        abort();
    return items;
}

void regions_push(struct regions *regions, struct region region)
{
    regions->items = make_room(regions->items, regions->count, &regions->capacity, sizeof region);
    regions->items[regions->count++] = region;
}

void ranges_push(struct ranges *ranges, struct range range)
{
    ranges->items = make_room(ranges->items, ranges->count, &ranges->capacity, sizeof range);
    ranges->items[ranges->count++] = range;
}

void ranges_append(struct ranges *ranges, struct range range)
{
    struct range *last = ranges->count > 0 ? &ranges->items[ranges->count - 1] : NULL;
    if (last != NULL && range.start >= last->start && range.start <= last->end)
        last->end = range.end > last->end ? range.end : last->end;
    else if (range.start < range.end)
        ranges_push(ranges, range);
}

void ranges_tidy(struct ranges *ranges)
{
    const size_t count = ranges->count;
    if (count > 0)
        qsort(ranges->items, count, sizeof *ranges->items, compare_first_members);
    ranges->count = 0;
    for (size_t i = 0; i < count; i++) /* in place: it never writes past what it has read */
        ranges_append(ranges, ranges->items[i]);
}
