/* What a call that maps, writes, locks or opens a file means for those who have it mapped. */
#ifndef MEMORY_FILE_CALLS_H
#define MEMORY_FILE_CALLS_H

#include "master/memory/views.h"
#include "master/record/journal_writer.h"
#include "master/record/syscall_table.h"

struct demand {
    enum plan plan;
    struct mapped_file *file; /* or NULL; PLAN_DRAIN is for the slices that see it */
    bool takes_turns;         /* with all processes that map the file */
    pid_t overwritten;        /* a thread whose memory the call writes through /proc; or 0 */
};

/* For a call that is about to map a descriptor, or to attach a segment. The file is NULL unless the
 * descriptor is of a regular one. */
struct demand file_call_plan_map(struct views *views, const struct tracee *t, uint64_t fd,
                                 bool shared);
struct demand file_call_plan_attach(struct views *views, int segment);

/* The same for the regular file at `path`. `may_write` is through the view, to the file. */
struct demand file_call_plan_view(struct views *views, const char *path, const struct stat *status,
                                  bool shared, bool may_write);

struct demand file_call_plan_use(struct views *views, const struct tracee *t, struct file_use use,
                                 const struct call *call);

/* The same for a process that is only watched. */
struct demand file_call_plan_watched(struct views *views, const struct tracee *t,
                                     const struct syscall_rule *rule, const struct call *call);

/* Whether its result and its offset tell which bytes of the file it has changed; and then those. */
bool file_call_is_plain_write(const struct call *call);
struct range file_call_find_written(const struct tracee *t, const struct call *call);

/* Records what a process's views now show of those bytes. */
void file_call_record_write(struct journal_writer *journal, const struct views *views,
                            const struct tracee *t, const struct mapped_file *file,
                            struct range written);

#endif
