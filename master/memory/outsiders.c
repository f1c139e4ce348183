#include "master/memory/outsiders.h"

#include "master/children.h"

#include <glib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

static bool is_ours(const struct ledger *ledger, pid_t pid)
{
    const struct process_entry *process;
    ARRAY_FOREACH (process, &ledger->processes) {
        if (process->pid == pid)
            return true;
    }
    return pid == getpid() || children_include(pid);
}

/* Of all the processes whose maps this user may read. */
static void list_writable_views(const struct ledger *ledger, UT_array *writable)
{
    g_autoptr(GDir) listing = g_dir_open("/proc", 0, NULL);
    UT_array regions = {.icd = region_icd};
    for (const char *name; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        pid_t pid = (pid_t)strtol(name, NULL, 10);
        if (pid <= 0 || is_ours(ledger, pid) || address_space_read(pid, &regions) != 0)
            continue;
        const struct region *region;
        ARRAY_FOREACH (region, &regions) {
            if (region->shared && (region->protection & PROT_WRITE))
                utarray_push_back(writable, region);
        }
    }
    utarray_done(&regions);
}

/* The device is no help: on overlayfs, /proc names another one than stat does. */
static bool has_outsider(const struct mapped_file *file, const UT_array *writable,
                         const struct ledger *ledger)
{
    const struct region *region;
    ARRAY_FOREACH (region, writable) {
        if (region->inode == file->identity.inode)
            return true;
    }
    struct shmid_ds segment;
    if (file->identity.device != SEGMENT_DEVICE)
        return files_has_changed_unseen(file);
    return shmctl((int)file->identity.inode, IPC_STAT, &segment) == 0 &&
           !is_ours(ledger, segment.shm_lpid);
}

char *outsiders_name_memory(const struct views *views, const struct ledger *ledger)
{
    UT_array files = {.icd.sz = sizeof(struct mapped_file *)}, writable = {.icd = region_icd};
    GString *names = g_string_new("");
    views_list_shared(views, &files);
    if (utarray_len(&files) > 0)
        list_writable_views(ledger, &writable);
    struct mapped_file *const *file;
    ARRAY_FOREACH (file, &files) {
        if ((views->outside_child != 0 && (*file)->written) ||
            has_outsider(*file, &writable, ledger))
            g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "", (*file)->shared_name);
    }
    if (views->outside_child != 0 && names->len == 0)
        g_string_printf(names, "what process %d has inherited", views->outside_child);
    utarray_done(&files);
    utarray_done(&writable);
    return g_string_free(names, names->len == 0);
}

char *outsiders_name_changed_files(const struct views *views)
{
    GString *names = g_string_new("");
    for (const struct mapped_file *file = views->files->table; file != NULL; file = file->hh.next) {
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
