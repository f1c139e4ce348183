/* Writes a journal to a file in memory. The first failure sticks, and journal_flush returns it. */
#ifndef RECORD_JOURNAL_WRITER_H
#define RECORD_JOURNAL_WRITER_H

#include "merge/contract/channel.h"
#include "slice/contract/journal.h"

#include <stdio.h>

struct journal_writer {
    FILE *stream;
    uint64_t bytes;
    int error;
};

MUST_CHECK int journal_open(struct journal_writer *journal);
void journal_close(struct journal_writer *journal);

/* Starts a record. Exactly `size` bytes must then be appended. */
void journal_begin_record(struct journal_writer *journal, enum record_kind kind, uint64_t size);
void journal_append(struct journal_writer *journal, const void *bytes, size_t size);

void journal_put(struct journal_writer *journal, enum record_kind kind, const void *body,
                 size_t size);

/* Makes all `bytes` readable through journal_fd. Returns 0 or -errno. */
MUST_CHECK int journal_flush(struct journal_writer *journal);

static inline int journal_fd(const struct journal_writer *journal)
{
    return fileno(journal->stream);
}

#endif
