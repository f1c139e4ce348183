/* A tool's report, taken down as a log of its calls. The log travels to the merge process, which
 * makes text and JSON of it. */
#ifndef SDK_REPORT_H
#define SDK_REPORT_H

#include <superdbi.h>

enum item_kind {
    ITEM_COUNT,
    ITEM_REAL,
    ITEM_TEXT,
    ITEM_GROUP, /* this and the next hold the items up to their ITEM_CLOSE */
    ITEM_LIST,
    ITEM_CLOSE,
    ITEM_OUTPUT,       /* the text is what goes to the output whose number is the count */
    ITEM_PLOT,         /* the text is an array of struct plot_point */
    ITEM_INSTRUCTIONS, /* likewise, for the axis of the plots */
    ITEM_LINE,         /* the name is a file, the count a line, and the text an array of uint64_t */
};

/* The name and the text follow, each with a zero byte after it. */
struct item_header {
    uint32_t kind;
    uint32_t is_no_sum; /* of a ITEM_COUNT */
    union {
        uint64_t count; /* of a list: how many items the terminal shows */
        double real;
    };
    uint64_t name_size, text_size;
};

struct report_log {
    char *bytes; /* the caller frees them */
    size_t size;
};

/* Runs the tool's `report` on `total`. Returns the descriptor of a file that holds the log's size
 * and the log; and for a tool with a `combine`, the total and its tables. */
int report_pack(const struct sdbi_tool *tool, const void *total, const char *quality,
                unsigned wanted_outputs);

/* Whether the tool's `report` has been called. */
bool report_is_being_made(void);

/* Leaves the descriptor open. */
struct report_log report_unpack_log(int fd);

/* Combines what follows the log into `total`, and closes the descriptor. */
void report_combine_packed(const struct sdbi_tool *tool, void *total, int fd);

#endif
