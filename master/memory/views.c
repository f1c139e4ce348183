#include "master/memory/views.h"

#include "master/host.h"

#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <utlist.h>

struct sighting {
    struct mapped_file *file;
    size_t view_count;
    uint64_t last_slice; /* that may still see it, once no view is left */
    UT_hash_handle hh;
};

static struct sighting *find_sighting(const struct views *views, const struct mapped_file *file)
{
    struct sighting *sighting;
    HASH_FIND_PTR(views->sightings, &file, sighting);
    return sighting;
}

static struct sighting *note_sighting(struct views *views, struct mapped_file *file, uint64_t slice)
{
    struct sighting *sighting = find_sighting(views, file);
    if (sighting == NULL) {
        sighting = allocate(sizeof *sighting);
        sighting->file = file;
        file->holders++;
        HASH_ADD_PTR(views->sightings, file, sighting);
    }
    sighting->last_slice = MAX(sighting->last_slice, slice);
    return sighting;
}

void views_expect(struct views *views, struct mapped_file *file)
{
    note_sighting(views, file, views->current_slice + 1);
}

void views_inherit(struct views *views, const struct views *parent)
{
    *views = (struct views){.files = parent->files, .image = parent->image};
    if (views->image != NULL)
        note_sighting(views, views->image, 0);
    const struct view *view;
    LL_FOREACH (parent->list, view)
        views_add(views, *view);
}

void views_replace_image(struct views *views, const char *executable)
{
    views_remove(views, (struct range){0, UINT64_MAX});
    if (views->image != NULL)
        note_sighting(views, views->image, views->current_slice);
    views->image = NULL;
    struct stat status;
    if (executable == NULL || stat(executable, &status) != 0)
        return;
    struct file_identity identity = {status.st_dev, status.st_ino};
    views->image = files_find(views->files, identity);
    if (views->image == NULL)
        views->image = files_add(views->files, identity, executable);
    views->image->executed = true;
    note_sighting(views, views->image, views->current_slice);
}

void views_add(struct views *views, struct view view)
{
    if (view.range.start >= view.range.end)
        return;
    struct view *added = allocate(sizeof *added);
    *added = view;
    if (view.file != NULL) {
        note_sighting(views, view.file, views->current_slice)->view_count++;
        view.file->view_count++;
    }
    LL_PREPEND(views->list, added);
}

/* The same view, but of `range`, which starts with what it has at `origin`. */
static struct view part_of(struct view view, guest_addr origin, struct range range)
{
    view.offset += origin - view.range.start;
    view.range = range;
    return view;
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
        views_add(views, part_of(*view, view->range.start,
                                 (struct range){view->range.start, range.start}));
        views_add(views, part_of(*view, range.end, (struct range){range.end, view->range.end}));
        if (view->file != NULL) {
            note_sighting(views, view->file, views->current_slice)->view_count--;
            view->file->view_count--;
        }
        free(view);
    }
}

void views_note_writable(struct views *views, struct range range)
{
    const struct view *view;
    LL_FOREACH (views->list, view) {
        if (view->file != NULL && view->shared && ranges_overlap(view->range, range))
            view->file->stored_to = true;
    }
}

const struct view *views_find(const struct views *views, struct range range)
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
    const struct view *view = views_find(views, (struct range){from.start, from.start + 1});
    struct view moved = view != NULL ? part_of(*view, from.start, to) : (struct view){0};
    if (!keeps_source)
        views_remove(views, from);
    views_remove(views, to);
    views_add(views, moved);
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
    /* Shared memory that no call of the table made, such as a device's, has no view. */
    return views_are_copied(views, region->range) ||
           (region->shared && views_find(views, region->range) == NULL);
}

bool view_is_open_to_others(const struct view *view)
{
    return view->file != NULL ? view->file->written : view->shared;
}

bool views_map(const struct views *views, const struct mapped_file *file)
{
    const struct sighting *sighting = find_sighting(views, file);
    return sighting != NULL && sighting->view_count > 0;
}

bool views_have_seen(const struct views *views, const struct mapped_file *file)
{
    return find_sighting(views, file) != NULL;
}

void views_list_shared(const struct views *views, UT_array *files)
{
    for (const struct sighting *each = views->sightings; each != NULL; each = each->hh.next) {
        if (each->file->shared_name != NULL)
            utarray_push_back(files, &each->file);
    }
}

void views_sweep(struct views *views, uint64_t first_live_slice)
{
    struct sighting *sighting, *following;
    HASH_ITER (hh, views->sightings, sighting, following) {
        if (sighting->view_count > 0 || sighting->file == views->image ||
            sighting->last_slice >= first_live_slice)
            continue;
        files_let_go(views->files, sighting->file);
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the table is freed with its last item */
        HASH_DEL(views->sightings, sighting);
        free(sighting);
    }
}
