/* A process's views, the mappings that a fork may not freeze; and the files its slices see. */
#ifndef MEMORY_VIEWS_H
#define MEMORY_VIEWS_H

#include "master/ptrace/memory/files.h"
#include "slice/contract/address_space.h"
#include "slice/contract/pagemap.h"

/* A view with no file is memory that a fork shares, leaves out or wipes. */
struct view {
    struct range range;
    struct mapped_file *file;
    uint64_t offset;
    bool shared;
    struct view *next;
    bool is_only_left_out;     /* private and anonymous, and known to have MADV_DONTFORK now */
    uint64_t anonymous_object; /* names shared memory that has no file */
    enum {
        BACKED_PLAINLY,
        BACKED_BY_OWN_RING, /* of io_uring, which the process has set up itself */
        BACKED_BY_DEVICE,   /* or by anything else that may write it at any time */
    } backing;
};

static inline uint64_t view_object(const struct view *view)
{
    return view->file != NULL ? view->file->object : view->anonymous_object;
}

enum {
    TRACER_RANGES = 3,
};

struct views {
    struct files *files;
    struct view *list;
    GHashTable *references;      /* by file; NULL while there is none */
    struct mapped_file *image;   /* the executable, or NULL */
    const struct range *tracers; /* TRACER_RANGES mappings that no fork gets; or NULL */
    uint64_t current_slice;
    pid_t outside_child; /* the last child that is not followed, or 0 */
};

/* For a child process. */
void views_inherit(struct views *views, const struct views *parent);

/* Forgets all mappings. The new image is the executable of `pid`; with 0 there is none. */
void views_replace_image(struct views *views, pid_t pid);

/* Keeps the file known until the call in progress has mapped it. */
void views_expect(struct views *views, struct mapped_file *file);

void views_add(struct views *views, struct view view);
void views_remove(struct views *views, struct range range);
void views_move(struct views *views, struct range from, struct range to, bool keeps_source);

void views_note_writable(struct views *views, struct range range);

/* Any view that overlaps the range, or NULL. */
const struct view *views_find(const struct views *views, struct range range);

/* Whether snapshots hold an anonymous copy of any of `range`, in place of the master's mapping. */
bool views_are_copied(const struct views *views, struct range range);
bool views_is_tracers(const struct views *views, const struct region *region);
bool views_must_copy(const struct views *views, const struct region *region);

/* Whether the range has views, and all are `is_only_left_out`. The second takes that mark away. */
bool views_are_only_left_out(const struct views *views, struct range range);
void views_doubt_left_out(struct views *views, struct range range);

/* Whether another process could change what the view shows. */
bool view_is_open_to_others(const struct view *view);

/* Whether the process maps the file now; and whether any of its slices may map or run it. */
bool views_map(const struct views *views, const struct mapped_file *file);
bool views_have_seen(const struct views *views, const struct mapped_file *file);

/* Lets go of the files that no slice from `first_live_slice` on can see. */
void views_sweep(struct views *views, uint64_t first_live_slice);

/* extents.c: a mapping's extents are its ranges that may hold anything but zeros. */

/* A smaller mapping is read whole, which is faster than finding its holes. */
#define SPARSE_BYTES MIB

/* Appends the extents in order to `extents`, which must be empty. `parts` are in order too. */
void extents_of_view(const struct view *view, const struct pagemap *map, struct ranges *extents);
void extents_of_parts(const struct view *view, const struct ranges *parts,
                      const struct pagemap *map, struct ranges *extents);
void extents_of_region(const struct views *views, const struct region *region,
                       const struct pagemap *map, struct ranges *extents);

#endif
