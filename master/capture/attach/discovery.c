/* Learns from /proc what the tracer would know if it had seen the process's earlier calls. */
#include "master/capture/attach/steps.h"

#include "master/os/proc.h"

#include <inttypes.h>

/* An entry of smaps. */
struct mapping {
    struct region region;
    const char *name, *flags;
};

/* Takes the next entry of the text of maps or smaps, into which `mapping` then points. Only smaps
 * has flags. Returns false after the last. */
static bool next_mapping(char **rest, struct mapping *mapping)
{
    char *line = strsep(rest, "\n");
    if (line == NULL || *line == '\0')
        return false;
    *mapping = (struct mapping){address_space_parse_line(line), line + strcspn(line, "/["), ""};
    while (*rest != NULL && g_ascii_isupper(**rest)) {
        line = strsep(rest, "\n");
        mapping->flags = g_str_has_prefix(line, "VmFlags:") ? line : mapping->flags;
    }
    return true;
}

static bool has_flag(const struct mapping *mapping, const char flag[2])
{
    return strstr(mapping->flags, (char[]){' ', flag[0], flag[1], ' ', '\0'}) != NULL;
}

struct range discovery_find_vdso(pid_t pid)
{
    g_autofree char *text = proc_read(pid, "maps");
    char *rest = text;
    for (struct mapping mapping; next_mapping(&rest, &mapping);) {
        if (strcmp(mapping.name, "[vdso]") == 0)
            return mapping.region.range;
    }
    return (struct range){0};
}

static const char *find_obstacle_in_mapping(const struct mapping *mapping)
{
    if (ranges_overlap(mapping->region.range, RESERVED_RANGE))
        return "has memory where lanes lie";
    if (has_flag(mapping, "ss"))
        return "has a shadow stack, which slices do not keep";
    return NULL;
}

const char *discovery_find_obstacle(pid_t pid)
{
    const char *obstacle = NULL;
    g_autofree char *text = proc_read(pid, "smaps");
    char *rest = text;
    for (struct mapping mapping; next_mapping(&rest, &mapping);)
        obstacle = obstacle != NULL ? obstacle : find_obstacle_in_mapping(&mapping);
    return obstacle;
}

/* A lock of flock or F_OFD_SETLK lasts while the file is mapped, even if only by a snapshot. */
static void note_lock(struct views *views, const struct tracee *t, int fd)
{
    g_autofree char *name = g_strdup_printf("fdinfo/%d", fd), *text = proc_read(t->pid, name);
    if (strstr(text, " FLOCK ") != NULL || strstr(text, " OFDLCK ") != NULL)
        file_call_plan_use(views, t, (struct file_use){.kind = FILE_LOCKED},
                           &(struct call){.args = {(uint64_t)fd}});
}

static bool is_file_of(const struct region *region, const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) && status->st_ino == region->inode;
}

/* A deleted file may still be reached through a descriptor, or by root through map_files. */
static struct mapped_file *find_file(struct views *views, const struct tracee *t,
                                     const struct mapping *mapping, const GPtrArray *open_files)
{
    const struct region *region = &mapping->region;
    if (region->shared && g_str_has_prefix(mapping->name, "/SYSV"))
        return file_call_plan_attach(views, (int)region->inode).file;
    if (region->inode == 0 || strcmp(mapping->name, "/dev/zero (deleted)") == 0)
        return NULL;
    g_autofree char *link = g_strdup_printf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, t->pid,
                                            region->range.start, region->range.end);
    struct stat status;
    const char *path = is_file_of(region, mapping->name, &status) ? mapping->name
                       : is_file_of(region, link, &status)        ? link
                                                                  : NULL;
    for (guint i = 0; i < open_files->len && path == NULL; i++) {
        if (is_file_of(region, open_files->pdata[i], &status) && status.st_dev == region->device)
            path = open_files->pdata[i];
    }
    bool may_write = region->shared && has_flag(mapping, "mw");
    return path != NULL ? file_call_plan_view(views, path, &status, region->shared, may_write).file
                        : NULL;
}

/* Whether a fork omits or wipes the mapping, or KSM merges its pages, which hides writes. */
static bool eludes_forks(const struct mapping *mapping)
{
    return has_flag(mapping, "dc") || has_flag(mapping, "wf") || has_flag(mapping, "dp") ||
           has_flag(mapping, "mg");
}

void discovery_add_views(struct views *views, const struct tracee *t)
{
    g_autoptr(GPtrArray) open_files = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(DIR) listing = proc_list(t->pid, "fd");
    for (int fd; (fd = proc_next(listing)) >= 0;) {
        if (descriptor_kind(t, fd) != DESCRIPTOR_FILE)
            continue;
        note_lock(views, t, fd);
        g_ptr_array_add(open_files, g_strdup_printf("/proc/%d/fd/%d", t->pid, fd));
    }
    g_autofree char *text = proc_read(t->pid, "smaps");
    char *rest = text;
    for (struct mapping mapping; next_mapping(&rest, &mapping);) {
        const struct region *region = &mapping.region;
        struct mapped_file *file = find_file(views, t, &mapping, open_files);
        if (file != NULL && region->shared && has_flag(&mapping, "mw"))
            file->stored_to = true;
        if (file != NULL || region->shared)
            views_add(views,
                      (struct view){region->range, file, region->offset, .shared = region->shared,
                                    .anonymous_object = ~region->inode});
        if (eludes_forks(&mapping) && !views_are_copied(views, region->range))
            views_add(views, (struct view){.range = region->range});
    }
}
