/* The interface between superdbi and a tool.
 *
 * A tool is a map and a reduce. `instrument` says what each block of the program adds to the
 * state of the slice that runs it. `reduce` folds those states into a total, in slice order and
 * in another process. `report` describes the total.
 *
 * A slice may run twice or be dropped, so a tool's globals are caches only. Under `-sp 0` one
 * lane sees the whole run in order, and `report` runs there, with the globals as it left them.
 */
#ifndef SUPERDBI_H
#define SUPERDBI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* superdbi refuses a tool that was built for another version. */
#define SDBI_API_VERSION 1

#define SDBI_PUBLIC __attribute__((visibility("default")))

/* Instructions that run one after another: entered at the first, left after the last.
 * Valid until `instrument` returns. */
typedef struct sdbi_block sdbi_block;

/* The tool's findings, shown as text and as JSON. Valid until `report` returns. */
typedef struct sdbi_report sdbi_report;

/* Names a uint64_t member of the slice's state. */
typedef struct sdbi_field {
    size_t offset;
} sdbi_field;

#ifdef __cplusplus
#define SDBI_FIELD(type, member) (sdbi_field{offsetof(type, member)})
#else
#define SDBI_FIELD(type, member) \
    ((sdbi_field){_Generic(((type *)0)->member, uint64_t : offsetof(type, member))})
#endif

/* The address of the block's first instruction in the program. */
SDBI_PUBLIC uint64_t sdbi_block_address(const sdbi_block *block);

/* The number of instructions in the block. A `rep` instruction is one. */
SDBI_PUBLIC size_t sdbi_block_length(const sdbi_block *block);

/* Adds `amount` to `field` each time the block runs. The sums reach the state when the slice
 * ends. A block that a fault cuts short adds nothing; the instructions that did complete are
 * given to `instrument` as a block of their own. */
SDBI_PUBLIC void sdbi_block_add(sdbi_block *block, sdbi_field field, uint64_t amount);

/* Adds a line to the text report and a top-level key to the JSON. `name` is UTF-8, and is
 * copied. The keys "result", "problems" and "run" are superdbi's own. */
SDBI_PUBLIC void sdbi_report_count(sdbi_report *report, const char *name, uint64_t count);

struct sdbi_tool {
    uint32_t api_version; /* set by SDBI_TOOL */
    const char *name;

    /* The size of a slice's state, at most 1 GiB: plain bytes with no pointers, zero at first. */
    size_t state_size;

    /* The size of the total, zero at first. 0 means `state_size`. */
    size_t total_size;

    /* Called before a block first runs in a lane. It may be called for the same block again, and
     * for a block that never runs. */
    void (*instrument)(sdbi_block *block);

    /* Folds one slice's state into the total. It need not be associative. A tool without it runs
     * as `-sp 0`, and its state is the total. */
    void (*reduce)(void *total, const void *slice);

    void (*report)(const void *total, sdbi_report *report);
};

SDBI_PUBLIC extern const struct sdbi_tool sdbi_tool_definition;

/* Makes this shared object a tool. The arguments initialise members of struct sdbi_tool. */
#define SDBI_TOOL(...) \
    const struct sdbi_tool sdbi_tool_definition = {.api_version = SDBI_API_VERSION, __VA_ARGS__}

#ifdef __cplusplus
}
#endif

#endif
