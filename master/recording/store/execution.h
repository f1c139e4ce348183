/* What a recording tells of the run, apart from its slices and files. Each part has it too, so that
 * parts are merged without the recording. */
#ifndef STORE_EXECUTION_H
#define STORE_EXECUTION_H

#include "master/base/run_stats.h"
#include "master/os/processor.h"
#include "master/recording/store/fields.h"

enum {
    END_RECORD_MAX_BYTES = 32768,
};

struct execution {
    uint64_t id; /* random, and the seed of all checksums */
    char **options, **command;
    char **variables; /* that -repeatable has kept; or NULL */
    char *executable, *checksum;
    struct processor processor;
    struct windows *windows;   /* if only their slices are kept; or NULL */
    bool is_selective;         /* a process that is not recorded may start one that is */
    uint64_t start_ns, end_ns; /* as in struct lifetime; 0 in an older recording */
    uint32_t host;             /* a hash of its name */
    GArray *processes;         /* struct process_entry */

    bool has_end;
    bool has_trapped_cpuid; /* in all processes, by the kernel or by planted traps */
    uint32_t quirks;        /* that the program has used, as far as that was seen */
    int status;
    char **problems, **notes;
    enum sighting_kind sightings[MARKS];

    json_t *records; /* those that all this was read from */
};

/* The three kinds of record. The first needs only what comes before `processes`. */
json_t *execution_describe_start(const struct execution *execution);
json_t *execution_describe_process(uint64_t number, const struct process_entry *process);
json_t *execution_describe_end(const struct run_stats *stats, int status);

/* Takes the next of those into an execution that began zeroed. */
void execution_take(struct execution *execution, struct fields record);

/* Its id as text, which lasts until the next call. */
const char *execution_name(const struct execution *execution);

void execution_free(struct execution *execution);

/* Adds the recording's problems, unless every process had passed its windows by then, and no other
 * can be missing. */
void execution_add_problems(const struct execution *execution, const struct windows *windows,
                            struct run_stats *stats);

/* Whether this host can replay it. */
MUST_CHECK bool execution_fits(const struct execution *execution, const struct processor *host,
                               GError **error);

/* A record is a JSON object with a "kind". The caller owns the new one. */
struct fields record_new(const char *kind);
bool record_is(struct fields record, const char *kind);

/* Fields that recordings and parts have in common: why and how a slice ends, and what was found of
 * the symbols of -start and -stop. */
void field_boundary(struct fields fields, struct slice_entry *slice);
void field_sightings(struct fields fields, enum sighting_kind sightings[MARKS]);

/* Problems or notes, as field_texts takes them. The caller frees the list. */
char **lines_copy(const GPtrArray *lines, size_t most_lines, size_t most_bytes);

#endif
