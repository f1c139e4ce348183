#include "master/memory/digest.h"

#include "master/memory/extents.h"

#include <sys/param.h>
#include <utlist.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#define PIECE_BYTES (64 * PAGE_BYTES)

/* As in a snapshot, a page that cannot be read counts as zero. */
static void add_checksums(UT_array *digest, const struct tracee *t, struct range range)
{
    static uint8_t piece[PIECE_BYTES];
    for (guest_addr at = range.start; at < range.end; at += PIECE_BYTES) {
        size_t size = MIN(PIECE_BYTES, range.end - at);
        for (size_t done = 0;
             (done += tracee_read_some(t, at + done, piece + done, size - done)) < size;
             done += PAGE_BYTES)
            memset(piece + done, 0, PAGE_BYTES);
        for (size_t offset = 0; offset < size; offset += PAGE_BYTES)
            utarray_push_back(digest, &((struct page_checksum){
                                          at + offset, XXH3_64bits(piece + offset, PAGE_BYTES)}));
    }
}

static bool is_covered(const struct view *view)
{
    return view->file != NULL ? view->file->stored_to : view->shared;
}

static int compare_pages(const void *a, const void *b)
{
    guest_addr left = ((const struct page_checksum *)a)->page;
    guest_addr right = ((const struct page_checksum *)b)->page;
    return (left > right) - (left < right);
}

void digest_take(UT_array *digest, const struct views *views, const struct tracee *t)
{
    struct pagemap map;
    (void)!pagemap_open(&map, t->pid); /* without it, all is read */
    utarray_clear(digest);
    const struct view *view;
    LL_FOREACH (views->list, view) {
        UT_array extents = {.icd = range_icd};
        if (is_covered(view))
            extents_of_view(view, &map, &extents);
        const struct range *extent;
        ARRAY_FOREACH (extent, &extents)
            add_checksums(digest, t, *extent);
        utarray_done(&extents);
    }
    pagemap_close(&map);
    if (utarray_len(digest) > 0)
        utarray_sort(digest, compare_pages);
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
    /* A page is in only one of them if it has been filled or punched out, or its view has come to
     * be covered. */
    const struct page_checksum *before = utarray_front(digest), *now = utarray_front(&fresh);
    while (before != NULL || now != NULL) {
        int order = before == NULL ? 1 : now == NULL ? -1 : compare_pages(before, now);
        if (order != 0 || before->checksum != now->checksum)
            record_page(journal, t, order < 0 ? before->page : now->page);
        before = order <= 0 ? utarray_next(digest, before) : before;
        now = order >= 0 ? utarray_next(&fresh, now) : now;
    }
    utarray_done(&fresh);
}
