#include "master/memory/digest.h"

#include <sys/param.h>
#include <utlist.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define PIECE_BYTES (64 * PAGE_BYTES)

/* As in a snapshot, what lies past the end of a file counts as zero. */
static void add_checksums(UT_array *digest, const struct tracee *t, struct range range)
{
    static uint8_t piece[PIECE_BYTES];
    for (guest_addr at = range.start; at < range.end; at += PIECE_BYTES) {
        size_t size = MIN(PIECE_BYTES, range.end - at);
        size_t readable = tracee_read_some(t, at, piece, size);
        memset(piece + readable, 0, size - readable);
        for (size_t offset = 0; offset < size; offset += PAGE_BYTES)
            utarray_push_back(digest, &((struct page_checksum){
                                          at + offset, XXH3_64bits(piece + offset, PAGE_BYTES)}));
    }
}

static bool is_covered(const struct view *view)
{
    return view->file != NULL ? view->file->stored_to : view->shared;
}

void digest_take(UT_array *digest, const struct views *views, const struct tracee *t)
{
    utarray_clear(digest);
    const struct view *view;
    LL_FOREACH (views->list, view) {
        if (is_covered(view))
            add_checksums(digest, t, view->range);
    }
}

static void record_page(struct journal_writer *journal, const struct tracee *t, guest_addr page)
{
    uint8_t bytes[PAGE_BYTES] = {0};
    tracee_read_some(t, page, bytes, sizeof bytes);
    journal_begin_record(journal, RECORD_FORCE, sizeof page + sizeof bytes);
    journal_append(journal, &page, sizeof page);
    journal_append(journal, bytes, sizeof bytes);
}

void digest_record_changes(struct journal_writer *journal, const UT_array *digest,
                           const struct views *views, const struct tracee *t)
{
    UT_array fresh;
    utarray_init(&fresh, &digest->icd);
    digest_take(&fresh, views, t);
    /* A view that has come to be covered meanwhile has no checksums from before. */
    const struct page_checksum *before = utarray_front(digest), *now;
    ARRAY_FOREACH (now, &fresh) {
        bool is_known = before != NULL && before->page == now->page;
        if (!is_known || before->checksum != now->checksum)
            record_page(journal, t, now->page);
        before = is_known ? utarray_next(digest, before) : before;
    }
    utarray_done(&fresh);
}
