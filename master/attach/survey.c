#include "master/attach/survey.h"

#include "master/host.h"
#include "master/memory/file_calls.h"
#include "slice/contract/job.h"

#include <glib.h>
#include <inttypes.h>
#include <linux/seccomp.h>
#include <unistd.h>

#define WRITES_UNSEEN ", through which the kernel writes its memory unseen"

/* An entry of smaps. */
struct mapping {
    struct region region;
    char *name, *flags;
};

static void clear_mapping(void *mapping)
{
    g_free(((struct mapping *)mapping)->name);
    g_free(((struct mapping *)mapping)->flags);
}

/* `file` is "smaps", or "maps" if no flags are needed. */
static GArray *read_mappings(pid_t pid, const char *file)
{
    GArray *mappings = g_array_new(FALSE, FALSE, sizeof(struct mapping));
    g_array_set_clear_func(mappings, clear_mapping);
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, file), *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL && *line != '\0';) {
        if (!g_ascii_isupper(*line)) {
            struct mapping mapping = {.region = address_space_parse_line(line),
                                      .name = g_strdup(line + strcspn(line, "/["))};
            g_array_append_val(mappings, mapping);
        } else if (g_str_has_prefix(line, "VmFlags:")) {
            g_array_index(mappings, struct mapping, mappings->len - 1).flags = g_strdup(line);
        }
    }
    return mappings;
}

#define EACH_MAPPING(each, mappings)                              \
    for (const struct mapping *(each) = (void *)(mappings)->data; \
         (each) < (struct mapping *)(mappings)->data + (mappings)->len; (each)++)

static bool has_flag(const struct mapping *mapping, const char flag[2])
{
    return mapping->flags != NULL &&
           strstr(mapping->flags, (char[]){' ', flag[0], flag[1], ' ', '\0'}) != NULL;
}

/* The path of each in /proc. */
static GPtrArray *list_descriptors(pid_t pid)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *folder = g_strdup_printf("/proc/%d/fd", pid);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing != NULL && (name = g_dir_read_name(listing)) != NULL;)
        g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
    return paths;
}

struct range survey_find_vdso(pid_t pid)
{
    g_autoptr(GArray) mappings = read_mappings(pid, "maps");
    EACH_MAPPING (mapping, mappings) {
        if (strcmp(mapping->name, "[vdso]") == 0)
            return mapping->region.range;
    }
    return (struct range){0};
}

/* The kernel's names for such descriptors and mappings. */
static const char *find_obstacle_in_name(const char *name)
{
    static const struct {
        const char *name, *obstacle;
    } kinds[] = {
        {"[io_uring]", "uses io_uring" WRITES_UNSEEN},
        {"[aio]", "uses AIO" WRITES_UNSEEN},
        {"[userfaultfd]", "uses userfaultfd" WRITES_UNSEEN},
    };
    for (size_t i = 0; i < COUNT_OF(kinds) && name != NULL; i++) {
        if (g_str_has_prefix(name + (*name == '/' ? 1 : strcspn(name, "[")), kinds[i].name))
            return kinds[i].obstacle;
    }
    return NULL;
}

static const char *find_obstacle_in_mapping(const struct mapping *mapping)
{
    if (ranges_overlap(mapping->region.range, RESERVED_RANGE))
        return "has memory where lanes lie";
    if (has_flag(mapping, "um") || has_flag(mapping, "uw") || has_flag(mapping, "ui"))
        return find_obstacle_in_name("[userfaultfd]");
    if (has_flag(mapping, "ss"))
        return "has a shadow stack, which slices do not keep";
    return find_obstacle_in_name(mapping->name);
}

const char *survey_find_obstacle(pid_t pid)
{
    const char *obstacle = NULL;
    g_autoptr(GArray) mappings = read_mappings(pid, "smaps");
    EACH_MAPPING (mapping, mappings)
        obstacle = obstacle != NULL ? obstacle : find_obstacle_in_mapping(mapping);
    g_autoptr(GPtrArray) descriptors = list_descriptors(pid);
    for (guint i = 0; i < descriptors->len && obstacle == NULL; i++) {
        g_autofree char *name = g_file_read_link(descriptors->pdata[i], NULL);
        obstacle = find_obstacle_in_name(name);
    }
    return obstacle;
}

/* A new namespace for children has no link until the first is born. */
const char *survey_find_other_surrounding(pid_t tid)
{
    static const char *const links[] = {
        "ns/pid", "ns/pid_for_children",  "ns/user", "ns/ipc", "ns/net",
        "ns/mnt", "ns/time_for_children", "root"};
    for (size_t i = 0; i < COUNT_OF(links); i++) {
        g_autofree char *path = g_strdup_printf("/proc/%d/%s", tid, links[i]);
        g_autofree char *own_path = g_strdup_printf("/proc/self/%s", links[i]);
        struct stat its, own;
        if (stat(own_path, &own) == 0 &&
            (stat(path, &its) != 0 || its.st_dev != own.st_dev || its.st_ino != own.st_ino))
            return links[i];
    }
    return NULL;
}

/* A container gives its own filter to superdbi too, which then is known to pass our calls. */
bool survey_has_own_filter(pid_t tid)
{
    g_autofree char *status = read_status(tid), *own = read_status(getpid());
    uint64_t mode = number_after(status, "\nSeccomp:", 10, 0);
    return mode == SECCOMP_MODE_STRICT || mode > number_after(own, "\nSeccomp:", 10, 0) ||
           number_after(status, "\nSeccomp_filters:", 10, 0) >
               number_after(own, "\nSeccomp_filters:", 10, 0);
}

/* A mapping keeps such a lock alive, and so would a snapshot's. */
static void note_lock(struct views *views, const struct tracee *t, const char *descriptor)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/fdinfo/%s", t->pid, basename(descriptor));
    g_autofree char *text = NULL;
    if (g_file_get_contents(path, &text, NULL, NULL) &&
        (strstr(text, " FLOCK ") != NULL || strstr(text, " OFDLCK ") != NULL))
        file_call_plan_use(views, t, (struct file_use){.kind = FILE_LOCKED},
                           &(struct call){.args = {strtoull(basename(descriptor), NULL, 10)}});
}

static bool is_file_of(const struct region *region, const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) && status->st_ino == region->inode;
}

/* One that has lost its name may still be reached through a descriptor, or by root. */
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

/* A fork leaves it out or wipes it; or its pages are merged, and would not show as written. */
static bool eludes_forks(const struct mapping *mapping)
{
    return has_flag(mapping, "dc") || has_flag(mapping, "wf") || has_flag(mapping, "dp") ||
           has_flag(mapping, "mg");
}

void survey_views(struct views *views, const struct tracee *t)
{
    g_autoptr(GPtrArray) open_files = list_descriptors(t->pid);
    for (guint i = open_files->len; i-- > 0;) {
        struct stat status;
        if (stat(open_files->pdata[i], &status) == 0 && S_ISREG(status.st_mode))
            note_lock(views, t, open_files->pdata[i]);
        else
            g_ptr_array_remove_index_fast(open_files, i);
    }
    g_autoptr(GArray) mappings = read_mappings(t->pid, "smaps");
    EACH_MAPPING (mapping, mappings) {
        const struct region *region = &mapping->region;
        struct mapped_file *file = find_file(views, t, mapping, open_files);
        if (file != NULL && region->shared && has_flag(mapping, "mw"))
            file->stored_to = true;
        if (file != NULL || region->shared)
            views_add(views,
                      (struct view){region->range, file, region->offset, region->shared, NULL});
        if (eludes_forks(mapping) && !views_are_copied(views, region->range))
            views_add(views, (struct view){.range = region->range});
    }
}

bool survey_can_write_mapped(pid_t pid, const struct files *files)
{
    g_autoptr(GPtrArray) descriptors = list_descriptors(pid);
    for (guint i = 0; i < descriptors->len; i++) {
        struct stat link, status; /* the link's mode tells how the file was opened */
        if (lstat(descriptors->pdata[i], &link) != 0 || !(link.st_mode & S_IWUSR) ||
            stat(descriptors->pdata[i], &status) != 0)
            continue;
        const struct mapped_file *file =
            files_find(files, (struct file_identity){status.st_dev, status.st_ino});
        if (file != NULL && file->steady)
            return true;
    }
    return false;
}
