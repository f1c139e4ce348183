/* Searches /proc for a process that is not followed, and may write to one of some objects. It sees
 * only the processes whose mappings this user may read. */
#include "master/capture/fallbacks/fallbacks.h"

#include "master/os/proc.h"

#include <fcntl.h>

struct search {
    const struct shared_object *objects;
    size_t count;
};

static const struct process *find_process(const struct tree *tree, pid_t pid)
{
    EACH_NODE (p, tree->processes) {
        if (p->pid == pid && !p->has_ended)
            return p;
    }
    return NULL;
}

/* A child is traced before its parent's stop tells of it; and so is a snapshot in the making. */
static bool is_newborn(const struct tree *tree, pid_t pid)
{
    return find_process(tree, pid) == NULL &&
           proc_status_number(pid, "\nTracerPid:", 10) == (uint64_t)getpid();
}

static bool is_ours(const struct tree *tree, pid_t pid)
{
    const struct process *p = find_process(tree, pid);
    if (p != NULL)
        return p->mode != MODE_RELEASED;
    return pid == getpid() || children_include(pid);
}

/* Either name may have gained " (deleted)". */
static bool are_same_name(const char *a, const char *b)
{
    return g_str_has_prefix(a, b) || g_str_has_prefix(b, a);
}

/* On overlayfs, /proc names another device than stat does. A segment's id may equal the inode of
 * other memory on its device. */
static bool is_mapping_of(const struct shared_object *object, const struct region *region,
                          const char *name)
{
    const bool is_segment = g_str_has_prefix(name, "/SYSV");
    if (region->inode != object->identity.inode)
        return false;
    if (object->identity.device == SEGMENT_DEVICE || g_str_has_prefix(object->name, "/SYSV"))
        return is_segment;
    return !is_segment &&
           (region->device == object->identity.device || are_same_name(name, object->name));
}

static bool has_mapping(const struct search *search, char *maps)
{
    for (char *line; (line = strsep(&maps, "\n")) != NULL && *line != '\0';) {
        const char *rights = strchr(line, ' '), *name = strchr(line, '/');
        if (name == NULL || rights[2] != 'w' || rights[4] != 's')
            continue;
        const struct region region = address_space_parse_line(line);
        for (size_t i = 0; i < search->count; i++) {
            if (is_mapping_of(&search->objects[i], &region, name))
                return true;
        }
    }
    return false;
}

/* Names are compared first, since a stat may wait for a file server. */
static bool has_descriptor(const struct search *search, pid_t pid)
{
    g_autoptr(DIR) listing = proc_list(pid, "fd");
    for (int fd; (fd = proc_next(listing)) >= 0;) {
        char link[64];
        snprintf(link, sizeof link, "/proc/%d/fd/%d", pid, fd);
        g_autofree char *name = g_file_read_link(link, NULL);
        for (size_t i = 0; name != NULL && i < search->count; i++) {
            const struct shared_object *object = &search->objects[i];
            struct stat status;
            if (are_same_name(name, object->name) && proc_is_open_for_writing(link) &&
                stat(link, &status) == 0 && status.st_ino == object->identity.inode)
                return true;
        }
    }
    return false;
}

bool census_finds_writer(const struct tree *tree, const struct shared_object *objects, size_t count)
{
    const struct search search = {objects, count};
    g_autoptr(DIR) listing = opendir("/proc");
    for (pid_t pid; (pid = proc_next(listing)) >= 0;) {
        g_autofree char *maps = is_ours(tree, pid) ? NULL : proc_read(pid, "maps");
        if (maps != NULL && *maps != '\0' &&
            (has_mapping(&search, maps) || has_descriptor(&search, pid)) && !is_newborn(tree, pid))
            return true;
    }
    return false;
}
