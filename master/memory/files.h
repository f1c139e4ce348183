/* The files that the program's processes have mapped, run or locked.
 *
 * A file is steady until one of them writes it, locks it, or maps it shared and writable. Slices
 * map a steady file themselves, through a descriptor kept here. Views of any other file are copied
 * into each snapshot.
 */
#ifndef MEMORY_FILES_H
#define MEMORY_FILES_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>
#include <uthash.h>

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
    int place_fd;             /* otherwise, one that need not be open for reading; or -1 */
    struct timespec modified; /* when it became steady */
    char *shared_name;        /* once it has been mapped shared; or NULL */
    char *stored_path;        /* in a replay, the name that it had; or NULL */
    bool steady, locked, written, executed;
    bool is_place_open; /* for reading */
    bool stored_to;     /* some view has been shared and writable */
    size_t holders;
    size_t view_count; /* in all processes */
    UT_hash_handle hh;
};

struct files {
    struct mapped_file *table;
    uint64_t objects_named;
    bool may_be_open_for_writing; /* one was opened so while it was in the table */
};

struct mapped_file *files_find(const struct files *files, struct file_identity identity);

/* It is steady if `path` is not NULL and can be kept open. It has no holder yet. */
struct mapped_file *files_add(struct files *files, struct file_identity identity, const char *path);

/* Makes sure that the file at `path` can be found again, whatever becomes of its name. */
void files_keep_place(const struct files *files, struct mapped_file *file, const char *path);

/* Returns a descriptor that stays the file's, or -1. */
int files_open_for_seeking(struct mapped_file *file);

/* Whether it was written though it is steady, and so by a process that is not followed. */
bool files_has_changed_unseen(const struct mapped_file *file);

/* Call before it is mapped. A library that was written over while nobody had it mapped is steady
 * again: in a copy of its views, tools could not tell whose code it is. */
void files_renew_library(struct files *files, struct mapped_file *file);

/* It is forgotten with its last holder, unless it is locked. */
void files_let_go(struct files *files, struct mapped_file *file);

/* For a replay. It takes over `fd`, and is never forgotten. */
void files_add_stored(struct files *files, uint64_t object, int fd, const char *path);

/* NULL if there is none, or several. */
const struct mapped_file *files_find_object(const struct files *files, uint64_t object);
const struct mapped_file *files_find_inode(const struct files *files, uint64_t inode);

#endif
