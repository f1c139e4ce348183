/* The names that a JIT compiler has given its code in /tmp/perf-PID.map. Each line there is a start
 * and a size in hexadecimal, and a name. Lines have no times, so where several hold an address,
 * nothing tells which code ran. */
#include "tools/sdk/results/report.h"
#include "tools/sdk/streams/streams.h"
#include "tools/sdk/tool.h"
#include "tools/sdk/tool_windows.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utarray.h>

struct entry {
    uint64_t start, end;
    uint64_t reach; /* the highest end of this one and those before it */
    const char *name;
};

static UT_array entries = {.icd.sz = sizeof(struct entry)}; /* in the order of their starts */

/* Process ids are used again, and anyone can write to /tmp. */
static bool is_of_this_run(const struct stat *status)
{
    const struct lifetime *lifetime = &tool_windows()->lifetime;
    uint64_t written_ns = file_written_ns(status);
    return S_ISREG(status->st_mode) && status->st_uid == lifetime->user &&
           written_ns >= lifetime->start_ns && written_ns < lifetime->end_ns;
}

static FILE *open_map(void)
{
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", streams_owner().pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct stat status;
    FILE *map =
        fd >= 0 && fstat(fd, &status) == 0 && is_of_this_run(&status) ? fdopen(fd, "r") : NULL;
    if (map == NULL && fd >= 0)
        close(fd);
    return map;
}

/* A last line with no end may have been cut short. */
static void add_entry(const char *line)
{
    char *rest;
    struct entry entry = {.start = strtoull(line, &rest, 16)};
    entry.end = entry.start + strtoull(rest, &rest, 16);
    const char *name = rest + strspn(rest, " \t"), *end = strchr(name, '\n');
    if (entry.end <= entry.start || name == rest || end == NULL || end == name)
        return;
    entry.name = memcpy(tool_allocate((size_t)(end - name) + 1), name, (size_t)(end - name));
    utarray_push_back(&entries, &entry);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    if (a->end != b->end)
        return a->end < b->end ? -1 : 1;
    return strcmp(a->name, b->name);
}

static void read_map(void)
{
    FILE *map = streams_owner().pid > 0 ? open_map() : NULL;
    if (map == NULL)
        return;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, map) > 0;)
        add_entry(line);
    free(line);
    fclose(map);
    if (utarray_len(&entries) > 0)
        utarray_sort(&entries, compare_entries);
    uint64_t reach = 0;
    for (struct entry *entry = NULL; (entry = utarray_next(&entries, entry)) != NULL;)
        entry->reach = reach = MAX(reach, entry->end);
}

bool sdbi_jit_code(uint64_t address, size_t index, sdbi_code *code)
{
    static bool is_read;
    if (!report_is_being_made())
        tool_misuse("sdbi_jit_code is for `report`, since a map may be written at the very end");
    if (!is_read)
        read_map();
    is_read = true;
    const struct entry *all = utarray_front(&entries);
    size_t low = 0;
    for (size_t high = utarray_len(&entries); low < high;) {
        size_t middle = (low + high) / 2;
        if (all[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    while (low-- > 0 && all[low].reach > address) {
        if (all[low].end > address && index-- == 0) {
            *code =
                (sdbi_code){all[low].name, all[low].start, all[low].end - all[low].start, false};
            return true;
        }
    }
    return false;
}
