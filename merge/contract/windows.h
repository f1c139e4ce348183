/* Which instructions of a process the tool is shown. The master, lanes and the merge all go by
 * this.
 *
 * -start and -stop open and close a gate. Instructions that pass it have offsets, and regions are
 * ranges of those. -skip and -length make one region, and with neither it holds every offset.
 */
#ifndef CONTRACT_WINDOWS_H
#define CONTRACT_WINDOWS_H

#include "tools/base/channel.h"

#include <stdbool.h>

#define NO_END UINT64_MAX

enum {
    REGIONS_MAX = 100000,
    SYMBOL_MAX_BYTES = 4096,
};

/* A place in the code that one of the two symbols names. */
enum mark {
    MARK_START,
    MARK_STOP,
    MARKS,
    MARK_NONE = MARKS,
};

struct window_region {
    uint64_t start, end;
    double weight;
    uint64_t checksum;
};

/* What the tool has asked for in its setup. */
struct tool_needs {
    bool positions, regions;
    bool prefers_serial;
    uint64_t interval; /* or 0 */
};

/* Whether the tool's state is made anew for each window segment. */
static inline bool tool_needs_parts(struct tool_needs needs)
{
    return needs.positions || needs.regions || needs.interval != 0;
}

/* When the program ran on this host, by the real-time clock, and as whom. It tells the files that
 * the program has left from those of others. */
struct lifetime {
    uint64_t start_ns, end_ns; /* the end is NO_END in a live run, and 0 if it is not known */
    uint32_t user;
};

struct windows {
    struct tool_needs needs;
    uint64_t warmup;
    bool tool_may_choose_warmup;           /* false in stored windows, which have what it chose */
    char symbols[MARKS][SYMBOL_MAX_BYTES]; /* empty if not given */
    bool is_from_file, has_checksums, is_sample;
    bool is_debugged; /* by -appdebug, which allows no windows */
    bool is_attached; /* by -pid */
    bool is_careful;
    bool has_page; /* by -report */
    struct lifetime lifetime;
    uint64_t process; /* the number of the only one that a file's regions are for */
    uint64_t region_count;
    struct window_region regions[]; /* in order; none is empty, and no two overlap */
};

/* A point in a process's run. */
struct position {
    uint64_t instructions, offset;
    bool is_open;
    bool shows_no_more; /* the tool sees nothing from here on, whatever the windows say */
};

/* What a slice does to the position, whichever that is at its start. */
struct tally {
    uint64_t instructions;
    uint64_t before_marks; /* all, if it passes none */
    uint64_t open_after;   /* from the first mark on, those that pass the gate */
    bool has_passed[MARKS];
    bool ends_open; /* if it has passed any */
};

/* Offsets that are all alike to the tool. It sees them unless they have no regions. */
struct window_segment {
    uint64_t first_region, end_region; /* in whose bodies or warm-ups they lie */
    bool is_counted;                   /* for the first of those */
    uint64_t end;
};

/* Returns a file in memory, or -errno. The variables that -repeatable has kept, or NULL, go along:
 * regions hold only for runs that have the same. */
MUST_CHECK int windows_pack(const struct windows *windows, char *const *variables);

/* Closes `fd`. The caller frees the result, which is NULL on failure. */
struct windows *windows_unpack(int fd);

/* Those of unpacked windows, each ending in a zero byte and all in another; or NULL. */
const char *windows_find_variables(const struct windows *windows);

struct position windows_first_position(const struct windows *windows, uint64_t process);
struct position windows_advance(struct position position, const struct tally *tally);

/* The one that holds `offset`. */
struct window_segment windows_find_segment(const struct windows *windows, uint64_t offset);

/* Where the region's warm-up begins, for this tool. */
uint64_t windows_warm_start(const struct windows *windows, uint64_t region);

/* Whether the tool sees any point of that slice, both ends included. */
bool windows_touch(const struct windows *windows, struct position start, const struct tally *tally);

/* From there on the tool sees nothing; or it sees everything, and nobody needs positions. */
bool windows_are_over(const struct windows *windows, struct position position);
bool windows_are_settled(const struct windows *windows, struct position position);

/* A region's checksum is the sum of this for each of its instructions, by the address of the block
 * that holds it. It does not depend on where libraries are loaded. */
uint64_t windows_checksum_of(uint64_t block_address);

static inline bool window_segment_is_shown(struct window_segment segment)
{
    return segment.first_region < segment.end_region;
}

static inline bool windows_apply_to(const struct windows *windows, uint64_t process)
{
    return !windows->is_from_file || process == windows->process;
}

static inline bool windows_have_mark(const struct windows *windows, enum mark mark)
{
    return windows->symbols[mark][0] != '\0';
}

#endif
