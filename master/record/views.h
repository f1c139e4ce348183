/* The program's mappings that a fork alone does not freeze, and the files behind them.
 *
 * A file is steady until the program writes it, locks it, or maps it shared and writable. Slices
 * map a steady file themselves, through a descriptor kept here. Views of any other file are
 * copied into each snapshot, and a call that changes the file is a cut.
 */
#ifndef RECORD_VIEWS_H
#define RECORD_VIEWS_H

#include "master/record/syscall_table.h"
#include "slice/contract/address_space.h"

#include <uthash.h>

struct mapped_file {
    struct file_identity {
        dev_t device;
        ino_t inode;
    } identity;
    uint64_t object; /* its name in journals */
    int fd;          /* -1 if it was never steady */
    bool steady, locked;
    size_t view_count;
    uint64_t last_slice; /* that may still see it, once no view is left */
    UT_hash_handle hh;
};

struct views {
    struct view *list;
    struct mapped_file *files;
    uint64_t objects_named;
    uint64_t current_slice;
};

/* For a call that is about to map the descriptor. Returns its file, or NULL if it is not a
 * regular file. Sets `plan`. */
struct mapped_file *views_prepare_map(struct views *views, const struct tracee *t, uint64_t fd,
                                      bool shared, enum plan *plan);

/* For a call that is about to write or lock a file. */
enum plan views_prepare_use(struct views *views, const struct tracee *t, struct file_use use,
                            const struct call *call);

/* A view with no file is memory that a fork shares, leaves out or wipes. */
void views_add(struct views *views, struct range range, struct mapped_file *file);
void views_remove(struct views *views, struct range range);
void views_move(struct views *views, struct range from, struct range to, bool keeps_source);

/* Whether snapshots hold a copy of any part of `range`, which then is not what the master has. */
bool views_are_copied(const struct views *views, struct range range);
bool views_must_copy(const struct views *views, const struct region *region);

/* Each returns the descriptor, which stays the table's, or -1. */
int views_find_object(const struct views *views, uint64_t object);
int views_find_inode(const struct views *views, uint64_t inode);

/* Closes the files that no slice from `first_live_slice` on can see. */
void views_sweep(struct views *views, uint64_t first_live_slice);

#endif
