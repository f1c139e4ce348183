#include "master/record/views.h"

#include "master/host.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

enum {
    /* Past this many, files are not kept open, and mapping one is a cut. */
    STEADY_FILE_LIMIT = 512,
};

struct view {
    struct range range;
    struct mapped_file *file;
    struct view *next;
};

static struct mapped_file *find_file(const struct views *views, const struct stat *status)
{
    struct file_identity identity = {status->st_dev, status->st_ino};
    struct mapped_file *file;
    /* NOLINTNEXTLINE(clang-analyzer-core.Undefined*): it loses track of a struct's bytes */
    HASH_FIND(hh, views->files, &identity, sizeof identity, file);
    return file;
}

static struct mapped_file *add_file(struct views *views, const struct stat *status, int fd)
{
    struct mapped_file *file = allocate(sizeof *file);
    file->identity = (struct file_identity){status->st_dev, status->st_ino};
    file->object = ++views->objects_named;
    file->fd = fd;
    file->last_slice = views->current_slice;
    HASH_ADD(hh, views->files, identity, sizeof file->identity, file);
    return file;
}

/* Slices that still run may have the file mapped, and must not see it change. They may also ask
 * for it, so the descriptor stays until they are gone. */
static enum plan stop_being_steady(struct views *views, struct mapped_file *file)
{
    if (!file->steady)
        return PLAN_JOURNAL;
    file->steady = false;
    file->last_slice = views->current_slice;
    return PLAN_DRAIN;
}

struct mapped_file *views_prepare_map(struct views *views, const struct tracee *t, uint64_t fd,
                                      bool shared, enum plan *plan)
{
    char path[CALL_PATH_BYTES];
    call_descriptor_path(t, fd, path);
    struct stat status, link;
    *plan = PLAN_CUT;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || lstat(path, &link) != 0)
        return NULL;
    /* The link's mode tells how the descriptor was opened. */
    bool may_write = shared && (link.st_mode & S_IWUSR);
    struct mapped_file *file = find_file(views, &status);
    if (file == NULL) {
        bool keep_open = !may_write && HASH_COUNT(views->files) < STEADY_FILE_LIMIT;
        file = add_file(views, &status, keep_open ? open(path, O_RDONLY | O_CLOEXEC) : -1);
        file->steady = file->fd >= 0;
    }
    file->last_slice = views->current_slice + 1;
    if (may_write && stop_being_steady(views, file) == PLAN_DRAIN)
        *plan = PLAN_DRAIN;
    else if (file->steady)
        *plan = PLAN_JOURNAL;
    return file;
}

enum plan views_prepare_use(struct views *views, const struct tracee *t, struct file_use use,
                            const struct call *call)
{
    if (use.kind == FILE_UNUSED)
        return PLAN_JOURNAL;
    char path[CALL_PATH_BYTES];
    uint64_t argument = call->args[use.argument];
    if (use.kind == FILE_TRUNCATED)
        call_file_path(t, AT_FDCWD, argument, path);
    else if (use.kind == FILE_TRUNCATED_AT)
        call_file_path(t, (int)call->args[use.argument - 1], argument, path);
    else
        call_descriptor_path(t, argument, path);
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return PLAN_JOURNAL;

    struct mapped_file *file = find_file(views, &status);
    if (file == NULL && use.kind != FILE_LOCKED)
        return PLAN_JOURNAL;
    if (file == NULL)
        file = add_file(views, &status, -1);
    file->locked |= use.kind == FILE_LOCKED;
    if (stop_being_steady(views, file) == PLAN_DRAIN)
        return PLAN_DRAIN;
    return use.kind != FILE_LOCKED && file->view_count > 0 ? PLAN_CUT : PLAN_JOURNAL;
}

void views_add(struct views *views, struct range range, struct mapped_file *file)
{
    if (range.start >= range.end)
        return;
    struct view *view = allocate(sizeof *view);
    view->range = range;
    view->file = file;
    if (file != NULL)
        file->view_count++;
    LL_PREPEND(views->list, view);
}

void views_remove(struct views *views, struct range range)
{
    struct view *view, *following, *all = views->list;
    views->list = NULL;
    LL_FOREACH_SAFE (all, view, following) {
        if (!ranges_overlap(view->range, range)) {
            LL_PREPEND(views->list, view);
            continue;
        }
        views_add(views, (struct range){view->range.start, range.start}, view->file);
        views_add(views, (struct range){range.end, view->range.end}, view->file);
        if (view->file != NULL) {
            view->file->view_count--;
            view->file->last_slice = views->current_slice;
        }
        free(view);
    }
}

static const struct view *find_view(const struct views *views, struct range range)
{
    const struct view *view;
    LL_FOREACH (views->list, view) {
        if (ranges_overlap(view->range, range))
            break;
    }
    return view;
}

void views_move(struct views *views, struct range from, struct range to, bool keeps_source)
{
    const struct view *view = find_view(views, (struct range){from.start, from.start + 1});
    bool is_view = view != NULL;
    struct mapped_file *file = is_view ? view->file : NULL;
    if (!keeps_source)
        views_remove(views, from);
    views_remove(views, to);
    if (is_view)
        views_add(views, to, file);
}

bool views_are_copied(const struct views *views, struct range range)
{
    const struct view *view;
    LL_FOREACH (views->list, view) {
        if (ranges_overlap(view->range, range) && (view->file == NULL || !view->file->steady))
            return true;
    }
    return false;
}

bool views_must_copy(const struct views *views, const struct region *region)
{
    /* Shared memory that no mmap made, such as a System V segment, has no view. */
    return views_are_copied(views, region->range) ||
           (region->shared && find_view(views, region->range) == NULL);
}

int views_find_object(const struct views *views, uint64_t object)
{
    for (const struct mapped_file *file = views->files; file != NULL; file = file->hh.next) {
        if (file->object == object)
            return file->fd;
    }
    return -1;
}

/* The device is no help: on overlayfs, /proc names another one than stat does. */
int views_find_inode(const struct views *views, uint64_t inode)
{
    int fd = -1, matches = 0;
    for (const struct mapped_file *file = views->files; file != NULL; file = file->hh.next) {
        if (file->identity.inode == inode) {
            fd = file->fd;
            matches++;
        }
    }
    return matches == 1 ? fd : -1;
}

void views_sweep(struct views *views, uint64_t first_live_slice)
{
    struct mapped_file *file, *following;
    HASH_ITER (hh, views->files, file, following) {
        if (file->view_count > 0 || file->locked || file->last_slice >= first_live_slice)
            continue;
        if (file->fd >= 0)
            close(file->fd);
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the table is freed with its last item */
        HASH_DEL(views->files, file);
        free(file);
    }
}
