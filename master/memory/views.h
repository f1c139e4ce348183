/* One process's mappings that a fork alone does not freeze, and the files that its slices see. */
#ifndef MEMORY_VIEWS_H
#define MEMORY_VIEWS_H

#include "master/memory/files.h"
#include "slice/contract/address_space.h"

/* With no file, it is memory that a fork shares, leaves out or wipes. */
struct view {
    struct range range;
    struct mapped_file *file;
    uint64_t offset;
    bool shared;
    struct view *next;
};

struct views {
    struct files *files;
    struct view *list;
    struct sighting *sightings;
    struct mapped_file *image; /* the executable, or NULL */
    uint64_t current_slice;
    pid_t outside_child; /* the latest that has inherited shared memory and is not followed; or 0 */
};

/* For a child process. */
void views_inherit(struct views *views, const struct views *parent);

/* Forgets all mappings. `executable` is the path of the new image, or NULL if there is none. */
void views_replace_image(struct views *views, const char *executable);

/* Keeps the file known until the call in progress has mapped it. */
void views_expect(struct views *views, struct mapped_file *file);

void views_add(struct views *views, struct view view);
void views_remove(struct views *views, struct range range);
void views_move(struct views *views, struct range from, struct range to, bool keeps_source);

void views_note_writable(struct views *views, struct range range);

/* Any view that overlaps the range, or NULL. */
const struct view *views_find(const struct views *views, struct range range);

/* Whether snapshots hold a copy of any part of `range`, which then is not what the master has. */
bool views_are_copied(const struct views *views, struct range range);
bool views_must_copy(const struct views *views, const struct region *region);

/* Whether another process could change what the view shows. */
bool view_is_open_to_others(const struct view *view);

/* Whether the process maps the file now; and whether any of its slices may map or run it. */
bool views_map(const struct views *views, const struct mapped_file *file);
bool views_have_seen(const struct views *views, const struct mapped_file *file);

/* Appends a pointer to each shared file that slices may see. */
void views_list_shared(const struct views *views, UT_array *files);

/* Lets go of the files that no slice from `first_live_slice` on can see. */
void views_sweep(struct views *views, uint64_t first_live_slice);

#endif
