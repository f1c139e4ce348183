/* What /proc says about a process's memory. The master and slices must agree on it. */
#ifndef CONTRACT_ADDRESS_SPACE_H
#define CONTRACT_ADDRESS_SPACE_H

#include "merge/contract/channel.h"
#include "slice/contract/machine.h"

#include <sys/types.h>
#include <utarray.h>

struct region {
    struct range range;
    int protection;
    bool shared;
    uint64_t offset, device, inode;
};

extern const UT_icd region_icd, range_icd;

struct region address_space_parse_line(char *line);

/* Replaces the contents of `regions` with the mappings of `pid`, or of this process if that is
 * 0, in address order. Returns 0 or -errno. */
MUST_CHECK int address_space_read(pid_t pid, UT_array *regions);

/* The name of the mapping that starts at `start`, or NULL. The caller frees it. */
char *address_space_find_path(pid_t pid, guest_addr start);

/* Opens /proc/PID/NAME for reading, or this process's if `pid` is 0. Returns as open does. */
int address_space_open(pid_t pid, const char *name);

/* These are for arrays of struct range. The first joins the range to the last if they touch; the
 * second orders by start; the third sorts, and joins all that touch. */
void ranges_append(UT_array *ranges, struct range range);
int ranges_compare(const void *a, const void *b);
void ranges_tidy(UT_array *ranges);

#endif
