/* What /proc shows of a process that was running before superdbi, and that slices cannot follow. */
#include "master/capture/fallbacks/fallbacks.h"

#include "master/capture/syscalls/syscall_rows.h"
#include "master/os/proc.h"

/* `text` has the names of descriptors or mappings, as /proc shows them. */
static const char *find_cause_in(const char *text)
{
    static const struct {
        const char *name, *cause;
    } kinds[] = {
        {"anon_inode:[userfaultfd]", USERFAULTFD_CAUSE},
        {"anon_inode:[io_uring]", RING_CAUSE},
        {" /[aio]", AIO_CAUSE},
    };
    for (size_t i = 0; i < COUNT_OF(kinds) && text != NULL; i++) {
        if (strstr(text, kinds[i].name) != NULL)
            return kinds[i].cause;
    }
    return NULL;
}

/* Another process may hold the descriptor. */
static bool has_registered_memory(const char *smaps)
{
    return g_regex_match_simple("^VmFlags:.* u[mwi] ", smaps, G_REGEX_MULTILINE | G_REGEX_RAW, 0);
}

const char *fallbacks_find_lasting_cause(pid_t pid, bool *withholds_pages)
{
    g_autofree char *smaps = proc_read(pid, "smaps");
    g_autoptr(GString) names = g_string_new(smaps);
    g_autoptr(DIR) listing = proc_list(pid, "fd");
    for (int fd; (fd = proc_next(listing)) >= 0;) {
        g_autofree char *link = g_strdup_printf("/proc/%d/fd/%d", pid, fd);
        g_autofree char *name = g_file_read_link(link, NULL);
        g_string_append(names, name != NULL ? name : "");
    }
    *withholds_pages = has_registered_memory(smaps);
    return *withholds_pages ? USERFAULTFD_CAUSE : find_cause_in(names->str);
}

/* Such memory has no path, or one that is no regular file's. */
static void mark_devices(struct process *p)
{
    EACH_NODE (view, p->mappings.views.list) {
        if (view->file != NULL || !view->shared)
            continue;
        g_autofree char *path = address_space_find_path(p->pid, view->range.start);
        struct stat status;
        if (path == NULL || (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
            view->backing = BACKED_BY_DEVICE;
    }
}

const char *fallbacks_take_over(struct process *p)
{
    mark_devices(p);
    EACH_NODE (view, p->mappings.views.list) {
        if (view->shared && view->file != NULL)
            sharing_examine(p, view->file);
    }
    p->fallbacks.has_heir = sharing_has_inheritance(p) && sharing_finds_heir(p);
    return p->fallbacks.has_heir ? OUTSIDER_CAUSE : mappings_find_cause(p);
}
