/* Finds what other processes have stored to the memory that one shares with them. */
#ifndef MEMORY_DIGEST_H
#define MEMORY_DIGEST_H

#include "master/memory/views.h"
#include "master/record/journal_writer.h"
#include "master/trace/tracee.h"

struct page_checksum {
    guest_addr page;
    uint64_t checksum;
};

/* `digest` is an array of those. */
void digest_take(UT_array *digest, const struct views *views, const struct tracee *t);

/* Records the pages that have changed since. The views must not have. */
void digest_record_changes(struct journal_writer *journal, const UT_array *digest,
                           const struct views *views, const struct tracee *t);

#endif
