/* Scans a file once for all the processes that map it, and memory each time that it is asked to. */
#include "master/capture/scan/scan.h"

#include "master/os/host.h"
#include "tools/base/log.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file's times move in ticks, so they may not show a change that soon follows another. */
#define SETTLING_NS (20 * MILLISECOND_NS)

struct scanned_file {
    struct stat status;
    bool has_settled;
    struct findings findings; /* with no sites if it is no ELF file */
};

static GArray *new_matches(void)
{
    return g_array_new(FALSE, FALSE, sizeof(struct match));
}

static struct range intersect(struct range a, struct range b)
{
    return (struct range){MAX(a.start, b.start), MIN(a.end, b.end)};
}

/* Searches the code of the file `fd` in `range`, and reads none outside `bounds`. */
static struct findings scan_elf(int fd, struct code_source source, struct range bounds,
                                struct range range, struct sought sought)
{
    struct elf_layout layout;
    if (fd < 0 || !elf_layout_read(fd, &layout))
        return (struct findings){0};
    g_autoptr(GArray) matches = new_matches();
    EACH_ITEM (section, &layout.code)
        search_code(source, intersect(*section, bounds), intersect(*section, range), sought,
                    matches);
    elf_layout_find_functions(fd, &layout, matches);
    free(layout.code.items);
    return confirm_matches(source, matches);
}

static guint hash_file(gconstpointer file)
{
    return (guint)((const struct scanned_file *)file)->status.st_ino;
}

static gboolean are_same_file(gconstpointer a, gconstpointer b)
{
    const struct stat *left = &((const struct scanned_file *)a)->status;
    const struct stat *right = &((const struct scanned_file *)b)->status;
    return left->st_dev == right->st_dev && left->st_ino == right->st_ino;
}

static void scan_anew(struct scanned_file *file, const char *path, struct sought sought)
{
    const struct range all = {0, (uint64_t)file->status.st_size};
    const uint64_t now = clock_ns(CLOCK_REALTIME), changed = timespec_ns(file->status.st_ctim);
    file->has_settled = MAX(now, changed) - MIN(now, changed) > SETTLING_NS;
    g_clear_pointer(&file->findings.sites, g_array_unref);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    file->findings = scan_elf(fd, (struct code_source){fd, 0}, all, all, sought);
    close_if_open(&fd);
    LOG(LOG_MEMORY, "scanned %s: %u sites%s", path,
        file->findings.sites != NULL ? file->findings.sites->len : 0,
        file->findings.has_doubts ? ", and doubts" : "");
}

const struct findings *scan_file(const char *path, uint64_t inode, struct sought sought)
{
    static GHashTable *files;
    if (files == NULL)
        files = g_hash_table_new(hash_file, are_same_file);
    struct scanned_file now = {0};
    if (stat(path, &now.status) != 0 || !S_ISREG(now.status.st_mode) ||
        (inode != 0 && inode != now.status.st_ino))
        return NULL;
    struct scanned_file *file = g_hash_table_lookup(files, &now);
    if (file == NULL) {
        file = g_new(struct scanned_file, 1);
        *file = now;
        g_hash_table_add(files, file);
    }
    if (!file->has_settled || file->status.st_size != now.status.st_size ||
        timespec_ns(file->status.st_ctim) != timespec_ns(now.status.st_ctim)) {
        file->status = now.status;
        scan_anew(file, path, sought);
    }
    return file->findings.sites != NULL ? &file->findings : NULL;
}

/* An instruction that overlaps the range may have its opcode outside. */
static struct range widen(struct range range)
{
    return (struct range){range.start - MIN(range.start, INSTRUCTION_MAX_BYTES),
                          range.end + INSTRUCTION_MAX_BYTES};
}

static int open_if_same(const char *path, uint64_t inode)
{
    struct stat status;
    return path != NULL && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                   status.st_ino == inode
               ? open(path, O_RDONLY | O_CLOEXEC)
               : -1;
}

struct findings scan_memory(int memory_fd, const struct region *mapping, struct range range,
                            const char *path, struct sought sought)
{
    const struct code_source source = {memory_fd, mapping->range.start - mapping->offset};
    const struct range bounds = {mapping->offset, mapping->range.end - source.bias};
    range = intersect(widen((struct range){range.start - source.bias, range.end - source.bias}),
                      bounds);
    int fd = open_if_same(path, mapping->inode);
    struct findings findings = scan_elf(fd, source, bounds, range, sought);
    close_if_open(&fd);
    if (findings.sites != NULL)
        return findings;
    g_autoptr(GArray) matches = new_matches();
    search_code(source, bounds, range, sought, matches);
    return confirm_matches(source, matches);
}

/* The edges are searched apart, since there may be nothing beyond them to read. */
bool scan_has_matches(int memory_fd, struct range range, struct sought sought)
{
    const struct code_source source = {memory_fd, 0};
    const struct range wide = widen(range), after = {range.start, wide.end};
    g_autoptr(GArray) matches = new_matches();
    search_code(source, wide, (struct range){wide.start, range.start + 2}, sought, matches);
    search_code(source, after, after, sought, matches);
    return matches->len > 0;
}
