#include "master/pipeline/journal_writer.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* Maps all that the file holds, ahead of the page faults. It may fail, and then changes nothing. */
static bool map_old_pages(struct journal_writer *journal)
{
    const uint64_t had = page_floor(journal->old_bytes), size = journal->bytes;
    if (size <= journal->old_bytes)
        return true;
    uint8_t *pages =
        journal->old_pages != NULL
            ? mremap(journal->old_pages, journal->old_bytes, size, MREMAP_MAYMOVE)
            : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, journal_fd(journal), 0);
    if (pages == MAP_FAILED)
        return false;
    madvise(pages + had, size - had, MADV_POPULATE_READ); /* which makes them writable too */
    journal->old_pages = pages;
    journal->old_bytes = size;
    return true;
}

static uint64_t file_bytes(const struct journal_writer *journal)
{
    return MAX(journal->bytes, journal->old_bytes);
}

int journal_open(struct journal_writer *journal, struct journal_pool *pool)
{
    while (pool != NULL && pool->count > 0) {
        if (map_old_pages(&pool->spare[pool->count - 1])) {
            *journal = pool->spare[--pool->count];
            journal->bytes = 0;
            return 0;
        }
        journal_pool_shrink(pool);
    }
    int fd = channel_make_file("", 0);
    if (fd < 0)
        return fd;
    *journal = (struct journal_writer){.stream = fdopen(fd, "w")};
    if (journal->stream != NULL)
        return 0;
    close(fd);
    return -ENOMEM;
}

void journal_open_draft(struct journal_writer *journal)
{
    *journal = (struct journal_writer){.draft = g_string_new(NULL)};
}

void journal_close(struct journal_writer *journal)
{
    if (journal->draft != NULL) {
        g_string_free(journal->draft, TRUE);
        return;
    }
    if (journal->old_pages != NULL)
        munmap(journal->old_pages, journal->old_bytes);
    fclose(journal->stream);
}

void journal_pool_take_back(struct journal_pool *pool, struct journal_writer *journal,
                            uint64_t limit_bytes)
{
    pool->kept_bytes -= journal->old_bytes;
    if (journal->draft != NULL || pool->count == COUNT_OF(pool->spare) ||
        pool->kept_bytes + file_bytes(journal) > limit_bytes || journal_flush(journal) != 0) {
        journal_close(journal);
        return;
    }
    pool->kept_bytes += file_bytes(journal);
    pool->spare[pool->count++] = *journal;
}

void journal_pool_shrink(struct journal_pool *pool)
{
    if (pool->count == 0)
        return;
    struct journal_writer *last = &pool->spare[--pool->count];
    pool->kept_bytes -= file_bytes(last);
    journal_close(last);
}

void journal_append(struct journal_writer *journal, const void *bytes, size_t size)
{
    const size_t mapped = MIN(size, excess(journal->old_bytes, journal->bytes));
    const size_t rest = size - mapped;
    if (mapped > 0)
        memcpy(journal->old_pages + journal->bytes, bytes, mapped);
    if (journal->draft != NULL)
        g_string_append_len(journal->draft, bytes, (gssize)size);
    else if (rest > 0 &&
             fwrite_unlocked((const char *)bytes + mapped, 1, rest, journal->stream) != rest)
        journal->error = journal->error ?: -errno;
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

static int copy_draft_to_file(struct journal_writer *journal)
{
    struct journal_writer file;
    const int err = journal_open(&file, NULL);
    if (err)
        return err;
    journal_append(&file, journal->draft->str, journal->draft->len);
    journal_close(journal);
    *journal = file;
    return 0;
}

int journal_flush(struct journal_writer *journal)
{
    const int err = journal->draft != NULL ? copy_draft_to_file(journal) : 0;
    if (err)
        return err;
    if (fflush(journal->stream) != 0)
        journal->error = journal->error ?: -errno;
    return journal->error;
}
