/* Where a slice gets what is not in its snapshot, and leaves what cannot wait for its end. Nothing
 * here assumes a live process or a path; slice/lane/link.c asks the master, live or stored. */
#ifndef SLICE_SOURCE_H
#define SLICE_SOURCE_H

#include "slice/contract/address_space.h"
#include "slice/contract/job.h"

/* Waits until the journal is longer than `known_bytes`, and returns its length. */
uint64_t source_wait_for_journal(uint64_t known_bytes);

/* Call once the journal's end has been read. */
struct interval_facts source_interval_facts(void);

/* The path of the file that the program has mapped there, or NULL. The caller frees it. */
char *source_name_image(const struct region *region, bool *is_main);

/* These return a descriptor that the caller closes, or -1. */
int source_open_file(uint64_t object);
int source_open_image(const char *path, uint64_t inode, bool is_main);

/* The memory at the slice's end, to be read at offsets that are addresses. */
int source_open_reference(void);

/* What a recording holds of a cpuid that was not trapped. False if it lacks that. */
bool source_find_cpuid(uint64_t question, uint32_t words[4]);

/* Waits until the spool has been written to the streams' files, and closes it. */
void source_pass_on_streams(int spool_fd);

/* Waits until the tool's slice_end may run. Returns false if the slice will be dropped. */
bool source_wait_for_turn(enum outcome outcome);

void source_pass_on_sum(struct region_sum sum);

/* A packed call history, for a job that has one; and the slice's packed log, which is closed. */
int source_open_calls(void);
void source_pass_on_calls(int log_fd);

#endif
