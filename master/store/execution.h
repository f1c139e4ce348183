/* What a recording tells of the run, apart from its slices and files. Each part has it too, so that
 * parts are merged without the recording. */
#ifndef STORE_EXECUTION_H
#define STORE_EXECUTION_H

#include "master/ledger.h"
#include "master/store/processor.h"

enum {
    END_RECORD_MAX_BYTES = 32768,
};

struct execution {
    uint64_t id; /* random, and the seed of all checksums */
    char **options, **command;
    char **variables; /* that -repeatable has kept; or NULL */
    char *executable, *checksum;
    struct processor processor;
    struct windows *windows; /* if only their slices are kept; or NULL */
    bool is_selective;       /* a process that is not recorded may start one that is */
    GArray *processes;       /* struct process_entry */

    bool has_end;
    int status;
    char **problems, **notes;
    enum sighting_kind sightings[MARKS];

    json_t *records; /* those that all this was read from */
};

/* The three kinds of record. The first needs only what comes before `processes`. */
json_t *execution_describe_start(const struct execution *execution);
json_t *execution_describe_process(uint64_t number, const struct process_entry *process);
json_t *execution_describe_end(const struct ledger *ledger, int status);

/* Takes the next of those into an execution that began zeroed. */
void execution_take(struct execution *execution, struct fields record);

/* Its id as text, which lasts until the next call. */
const char *execution_name(const struct execution *execution);

void execution_free(struct execution *execution);

/* Adds the recording's problems, unless every process had passed its windows by then, and no other
 * can be missing. */
void execution_add_findings(const struct execution *execution, const struct windows *windows,
                            struct ledger *ledger);

/* For records of slices. */
void put_boundary(json_t *object, const struct slice_entry *slice);
void field_boundary(struct fields fields, struct slice_entry *slice);

/* For the ledger's sightings. Reading keeps the greater kind. */
void put_sightings(json_t *object, const enum sighting_kind sightings[MARKS]);
void field_sightings(struct fields fields, enum sighting_kind sightings[MARKS]);

bool record_is(struct fields record, const char *kind);

#endif
