/* Looks for evidence that a process which is not followed has written to a process's memory. */
#include "master/capture/memory/file_calls.h"

#include "master/os/children.h"
#include "master/os/proc.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

static bool is_ours(const struct run_stats *stats, pid_t pid)
{
    return stats_has_pid(stats, pid) || pid == getpid() || children_include(pid);
}

/* Lists the shared, writable mappings of all other processes whose maps this user may read. */
static void list_writable_views(const struct run_stats *stats, struct regions *writable)
{
    g_autoptr(DIR) listing = opendir("/proc");
    struct regions regions = {0};
    for (pid_t pid; (pid = proc_next(listing)) >= 0;) {
        if (is_ours(stats, pid) || address_space_read(pid, &regions) != 0)
            continue;
        EACH_ITEM (region, &regions) {
            if (region->shared && (region->protection & PROT_WRITE))
                regions_push(writable, *region);
        }
    }
    free(regions.items);
}

/* Only inodes are compared: on overlayfs, /proc names another device than stat does. */
static bool has_outsider(const struct mapped_file *file, const struct regions *writable,
                         const struct run_stats *stats)
{
    EACH_ITEM (region, writable) {
        if (region->inode == file->identity.inode)
            return true;
    }
    struct shmid_ds segment;
    if (file->identity.device != SEGMENT_DEVICE)
        return files_has_changed_unseen(file);
    return shmctl((int)file->identity.inode, IPC_STAT, &segment) == 0 &&
           !is_ours(stats, segment.shm_lpid);
}

char *outsiders_name_memory(const struct views *views, const struct run_stats *stats)
{
    struct regions writable = {0};
    bool has_looked = false;
    GString *names = g_string_new("");
    EACH_NODE (file, views->files->list) {
        if (file->shared_name == NULL || !views_have_seen(views, file))
            continue;
        if (!has_looked)
            list_writable_views(stats, &writable);
        has_looked = true;
        if ((views->outside_child != 0 && file->written) || has_outsider(file, &writable, stats))
            g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "", file->shared_name);
    }
    free(writable.items);
    return g_string_free(names, names->len == 0);
}

char *outsiders_name_changed_files(const struct views *views)
{
    GString *names = g_string_new("");
    EACH_NODE (file, views->files->list) {
        if (file->shared_name != NULL || !views_have_seen(views, file) ||
            !files_has_changed_unseen(file))
            continue;
        g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", file->fd);
        g_autofree char *name = g_file_read_link(link, NULL);
        g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "",
                               name != NULL ? name : link);
    }
    return g_string_free(names, names->len == 0);
}
