/* The files that the program's processes have mapped, run or locked.
 *
 * A file is steady until one of them writes it, locks it, or maps it shared and writable. Slices
 * map a steady file themselves, through a descriptor kept here. Views of any other file are copied
 * into each snapshot.
 */
#ifndef MEMORY_FILES_H
#define MEMORY_FILES_H

#include "master/ptrace/memory/shadows.h"
#include "tools/base/macros.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

/* For a System V segment, whose id then serves as the inode. */
#define SEGMENT_DEVICE ((dev_t)-1)

struct file_identity {
    dev_t device;
    ino_t inode;
};

struct mapped_file {
    struct file_identity identity;
    uint64_t object;          /* its name in journals */
    int fd;                   /* -1 if it was never steady */
    int place_fd;             /* if `fd` is -1: from files_keep_place, or -1 */
    struct timespec modified; /* its mtime when it became steady */
    char *shared_name;        /* once it has been mapped shared; or NULL */
    char *stored_path;        /* in a replay, the name that it had; or NULL */
    bool steady, locked, written, executed;
    bool is_place_open;         /* `place_fd` is open for reading */
    bool stored_to;             /* some view has been shared and writable */
    struct ranges segment_data; /* of a System V segment: the offsets known to have pages */
    /* Whether processes that are not followed write it; see master/capture/fallbacks/. */
    enum {
        OUTSIDERS_NONE,
        OUTSIDERS_EXPECTED, /* for as long as it has a name */
        OUTSIDERS_AWAITED,  /* by a loop that polls it */
        OUTSIDERS_LAUNCHED, /* along with superdbi, as further ranks */
        OUTSIDERS_SEEN,
    } outsiders;
    bool is_looked_after; /* by inotify */
    bool has_own_write;   /* of which inotify has yet to tell */
    size_t holders;
    size_t view_count; /* in all processes */
    struct mapped_file *prev, *next;
};

struct files {
    struct mapped_file *list; /* oldest first */
    GHashTable *by_identity;  /* NULL until the first is added */
    uint64_t objects_named;
    struct shadows shadows;
    uint64_t view_changes; /* in any process: views that came, went or were made writable */
};

struct mapped_file *files_find(const struct files *files, struct file_identity identity);

/* The file is steady if `path` is not NULL and can be kept open. It has no holder yet. */
struct mapped_file *files_add(struct files *files, struct file_identity identity, const char *path);

/* Makes sure that the file at `path` can be found again, whatever becomes of its name. */
void files_keep_place(const struct files *files, struct mapped_file *file, const char *path);

/* Returns a descriptor for SEEK_DATA, which the caller must not close; or -1. */
int files_open_for_seeking(struct mapped_file *file);

/* Whether a steady file has been written, which only a process that is not followed can do. */
bool files_has_changed_unseen(const struct mapped_file *file);

/* Call before the file is mapped. A library that was written over while nobody had it mapped
 * becomes steady again, since in a snapshot's copy tools could not tell whose code it is. */
void files_renew_library(struct files *files, struct mapped_file *file);

/* Says that any shared memory may have changed in a way that no page table shows. */
void files_doubt_all(struct files *files);

/* Drops a holder. The file is forgotten with the last, unless it is locked. */
void files_drop_holder(struct files *files, struct mapped_file *file);

/* For a replay. The file takes over `fd`, and is never forgotten. */
void files_add_stored(struct files *files, uint64_t object, int fd, const char *path);

/* NULL if there is none, or several. */
const struct mapped_file *files_find_object(const struct files *files, uint64_t object);
const struct mapped_file *files_find_inode(const struct files *files, uint64_t inode);

#endif
