/* Copies into a snapshot the pages that a fork does not freeze. */
#include "master/ptrace/snapshot.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/uio.h>

enum {
    BATCH_PAGES = 64,
};

#define LONGEST_GUARD_BYTES MIB /* a longer run of unreadable pages is taken for the file's end */

/* Pages that are moved by one call, wherever they lie. */
struct batch {
    struct iovec ours[BATCH_PAGES], theirs[BATCH_PAGES];
    size_t count;
};

struct copying {
    struct snapshot *snapshot;
    const struct tracee *master;
    bool is_compared;
    uint64_t unreadable_bytes; /* in a row */
};

static void add_page(struct batch *batch, guest_addr page, void *bytes)
{
    batch->ours[batch->count] = (struct iovec){bytes, PAGE_BYTES};
    batch->theirs[batch->count++] = (struct iovec){(void *)page, PAGE_BYTES};
}

/* Returns how many of the pages the call has moved. It respects protections, so the rest are tried
 * one by one through /proc. The kernel pins each of `theirs` at once, so neighbours are joined. */
static size_t move(__typeof__(process_vm_readv) *call, pid_t pid, const struct batch *batch)
{
    struct iovec joined[BATCH_PAGES];
    size_t count = 0;
    for (const struct iovec *page = batch->theirs; page < batch->theirs + batch->count; page++) {
        if (count > 0 &&
            (uint8_t *)joined[count - 1].iov_base + joined[count - 1].iov_len == page->iov_base)
            joined[count - 1].iov_len += PAGE_BYTES;
        else
            joined[count++] = *page;
    }
    const ssize_t bytes = count > 0 ? call(pid, batch->ours, batch->count, joined, count, 0) : 0;
    return bytes > 0 ? (size_t)bytes / PAGE_BYTES : 0;
}

/* A page that cannot be read, as past the end of a file, stays zero and is not compared. */
static int copy_batch(struct copying *copying, const struct batch *batch)
{
    struct snapshot *snapshot = copying->snapshot;
    struct batch filled = {.count = 0};
    const size_t read_count = move(process_vm_readv, copying->master->pid, batch);
    for (size_t i = 0; i < batch->count; i++) {
        const guest_addr page = (guest_addr)batch->theirs[i].iov_base;
        uint8_t *bytes = batch->ours[i].iov_base;
        const bool is_read =
            i < read_count || tracee_read_some(copying->master, page, bytes, PAGE_BYTES) > 0;
        copying->unreadable_bytes = is_read ? 0 : copying->unreadable_bytes + PAGE_BYTES;
        if (is_read && copying->is_compared)
            ranges_append(&snapshot->written, (struct range){page, page + PAGE_BYTES});
        if (is_read && !bytes_are_zero(bytes, PAGE_BYTES))
            add_page(&filled, page, bytes);
    }
    snapshot->copied_bytes += filled.count * PAGE_BYTES;
    int err = 0;
    for (size_t i = move(process_vm_writev, snapshot->tracee.pid, &filled);
         i < filled.count && err == 0; i++)
        err = tracee_write(&snapshot->tracee, (guest_addr)filled.theirs[i].iov_base,
                           filled.ours[i].iov_base, PAGE_BYTES);
    return err;
}

int snapshot_copy_extents(struct snapshot *snapshot, const struct tracee *master,
                          const struct ranges *extents, int protection, uint64_t most_bytes)
{
    static uint8_t buffer[BATCH_PAGES][PAGE_BYTES];
    struct copying copying = {snapshot, master, .is_compared = protection & PROT_READ};
    struct batch batch = {.count = 0};
    EACH_ITEM (extent, extents) {
        copying.unreadable_bytes = 0;
        for (guest_addr page = extent->start;
             page < extent->end && copying.unreadable_bytes <= LONGEST_GUARD_BYTES;
             page += PAGE_BYTES) {
            add_page(&batch, page, buffer[batch.count]);
            if (batch.count < BATCH_PAGES)
                continue;
            int err = copy_batch(&copying, &batch);
            if (err || snapshot->copied_bytes > most_bytes)
                return err ?: -ENOMEM;
            batch.count = 0;
        }
    }
    return copy_batch(&copying, &batch);
}
