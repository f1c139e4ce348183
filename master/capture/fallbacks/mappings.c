/* The views that a snapshot's copy cannot stand in for. */
#include "master/capture/fallbacks/fallbacks.h"

#include "master/capture/syscalls/descriptor.h"

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/statfs.h>

/* sysfs has regular files for the memory of PCI devices. */
static bool is_device(const struct tracee *t, uint64_t fd)
{
    char path[CALL_PATH_BYTES];
    struct stat status;
    struct statfs system;
    call_descriptor_path(t, fd, path);
    if (stat(path, &status) != 0 || descriptor_is_memory_device(t, (int)fd, ZERO_DEVICE))
        return false;
    return !S_ISREG(status.st_mode) || (statfs(path, &system) == 0 && system.f_type == SYSFS_MAGIC);
}

void mappings_finish_mmap(struct thread *t)
{
    struct views *views = &t->process->mappings.views;
    const guest_addr start = (guest_addr)t->call.result;
    const struct range range = {start, start + page_ceiling(t->call.args[1])};
    if ((t->call.args[3] & MAP_ANONYMOUS) || !is_device(&t->tracee, t->call.args[4]))
        return;
    if (views_find(views, range) == NULL)
        views_add(views, (struct view){.range = range});
    EACH_NODE (view, views->list) {
        if (view->range.start == start)
            view->backing = rings_take_view(t, view) ? BACKED_BY_OWN_RING : BACKED_BY_DEVICE;
    }
}

static struct range find_offsets(const struct view *view)
{
    return (struct range){view->offset, view->offset + range_bytes(view->range)};
}

/* A private page shows the stores to the file until it is first written itself. */
static bool has_private_twin(const struct views *views, const struct view *shared)
{
    EACH_NODE (view, shared->file->view_count > 1 ? views->list : NULL) {
        if (view->file == shared->file && !view->shared &&
            ranges_overlap(find_offsets(view), find_offsets(shared)))
            return true;
    }
    return false;
}

static const char *find_cause_in_view(const struct views *views, const struct view *view)
{
    static const char *const causes[] = {
        [OUTSIDERS_EXPECTED] = "maps shared memory by a name that other processes may open",
        [OUTSIDERS_AWAITED] = "polls shared memory that no followed process writes",
        [OUTSIDERS_LAUNCHED] = "is one rank of a job whose other ranks are not followed",
        [OUTSIDERS_SEEN] = OUTSIDER_CAUSE,
    };
    const struct mapped_file *file = view->file;
    if (view->backing == BACKED_BY_DEVICE)
        return "maps memory that a device or the kernel may write unseen";
    if (file == NULL || !view->shared)
        return NULL;
    if (file->outsiders == OUTSIDERS_NONE && file->written && has_private_twin(views, view))
        return "maps a file both privately and for writing, which a snapshot cannot copy";
    return causes[file->outsiders];
}

const char *mappings_find_cause(const struct process *p)
{
    const struct views *views = &p->mappings.views;
    EACH_NODE (view, views->list) {
        const char *cause = find_cause_in_view(views, view);
        if (cause != NULL)
            return cause;
    }
    return NULL;
}
