/* Writes a journal to a file in memory. The first failure sticks, and journal_flush returns it.
 *
 * Making a file's pages and freeing them costs several times as much as filling them. So a closed
 * journal's file may be kept for a later one, which fills it through a mapping. A file may
 * therefore be longer than its journal. */
#ifndef PIPELINE_JOURNAL_WRITER_H
#define PIPELINE_JOURNAL_WRITER_H

#include "slice/contract/journal.h"
#include "tools/base/channel.h"

#include <glib.h>
#include <stdio.h>

struct journal_writer {
    FILE *stream;   /* for what lies past `old_bytes`; NULL until it has a file */
    GString *draft; /* until then */
    uint64_t bytes;
    int error;
    uint8_t *old_pages; /* what earlier journals have left in the file, mapped; or NULL */
    uint64_t old_bytes;
};

/* The files of closed journals. It starts as zeros. */
struct journal_pool {
    struct journal_writer spare[8];
    size_t count;
    uint64_t kept_bytes; /* in those, and the `old_bytes` of open journals that came from here */
};

/* `pool` may be NULL. */
MUST_CHECK int journal_open(struct journal_writer *journal, struct journal_pool *pool);

/* Such a journal takes no descriptor until it is flushed. */
void journal_open_draft(struct journal_writer *journal);
void journal_close(struct journal_writer *journal);

/* For a journal that was opened with `pool`. Closes it, or keeps its file if that leaves
 * `kept_bytes` within `limit_bytes`. Nobody may read a journal whose file is kept. */
void journal_pool_take_back(struct journal_pool *pool, struct journal_writer *journal,
                            uint64_t limit_bytes);

/* Frees a spare file, if there is one. */
void journal_pool_shrink(struct journal_pool *pool);

/* Starts a record. Exactly `size` bytes must then be appended. */
void journal_begin_record(struct journal_writer *journal, enum record_kind kind, uint64_t size);
void journal_append(struct journal_writer *journal, const void *bytes, size_t size);

void journal_put(struct journal_writer *journal, enum record_kind kind, const void *body,
                 size_t size);

/* Makes all `bytes` readable through journal_fd. Returns 0 or -errno. */
MUST_CHECK int journal_flush(struct journal_writer *journal);

static inline int journal_fd(const struct journal_writer *journal)
{
    return journal->stream != NULL ? fileno(journal->stream) : -1;
}

#endif
