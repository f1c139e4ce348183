#include "master/record/journal_writer.h"

#include <errno.h>
#include <unistd.h>

int journal_open(struct journal_writer *journal)
{
    int fd = channel_make_file("", 0);
    if (fd < 0)
        return fd;
    *journal = (struct journal_writer){.stream = fdopen(fd, "w")};
    if (journal->stream != NULL)
        return 0;
    close(fd);
    return -ENOMEM;
}

void journal_close(struct journal_writer *journal)
{
    fclose(journal->stream);
}

static void note_failure(struct journal_writer *journal, int err)
{
    if (journal->error == 0)
        journal->error = err;
}

void journal_append(struct journal_writer *journal, const void *bytes, size_t size)
{
    if (size > 0 && fwrite(bytes, 1, size, journal->stream) != size)
        note_failure(journal, -errno);
    journal->bytes += size;
}

void journal_begin_record(struct journal_writer *journal, enum record_kind kind, uint64_t size)
{
    journal_append(journal, &(struct record_header){kind, size}, sizeof(struct record_header));
}

void journal_put(struct journal_writer *journal, enum record_kind kind, const void *body,
                 size_t size)
{
    journal_begin_record(journal, kind, size);
    journal_append(journal, body, size);
}

int journal_flush(struct journal_writer *journal)
{
    if (fflush(journal->stream) != 0)
        note_failure(journal, -errno);
    return journal->error;
}
