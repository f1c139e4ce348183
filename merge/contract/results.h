/* What the merge process is sent, and what it answers.
 *
 * It is started as `superdbi-merge SOCKET PID TOOL [tool options] -- PROGRAM [ARGS...]`: a
 * descriptor number, the program's process id, and the tool's path. Its first message is a
 * merge_welcome. `superdbi-merge -help TOOL` prints the tool's options, and `-main-help TOOL`
 * has one with sdbi_main do so.
 */
#ifndef CONTRACT_RESULTS_H
#define CONTRACT_RESULTS_H

#include "merge/contract/windows.h"

#include <limits.h>

/* It comes with the descriptor of the packed windows. */
struct merge_welcome {
    char masters_files[8][PATH_MAX]; /* which no output of the tool may share; or empty */
    bool tool_has_main;              /* then only lanes load it */
};

/* Processes are numbered from 0 as their analysis begins, and each numbers its own slices. */
enum merge_request_kind {
    /* The result of one slice. The descriptor holds it, as tools/sdk/results/result.h says; with
     * none, there is nothing to reduce. Each slice is sent exactly once, in any order. */
    MERGE_RESULT,
    /* All of the process's slices are merged, so its report can be made. */
    MERGE_CLOSE,
    /* The descriptor holds the process's report, packed by its lane. */
    MERGE_REPORT,
    /* Under -sp 0, the descriptor is a spool with the next bytes of the process's streams. */
    MERGE_STREAMS,
    /* The descriptor holds what -stats would, and is to hold the page of -report in the end. */
    MERGE_PAGE,
    /* Write the report and exit. The descriptor holds JSON: "result", "problems", "run", and a list
     * of the "processes". */
    MERGE_FINISH,
};

struct merge_request {
    enum merge_request_kind kind;
    uint64_t process, slice;
    char quality[16]; /* MERGE_CLOSE */
    pid_t pid;
};

/* In a setting, the value of an option that has none. */
#define SETTING_NOT_GIVEN "not given"

/* Sent once when the tool is loaded and its options are good, and then as slices are merged. The
 * first comes with a file of lines: the tool's name, and each setting that its slices may go by. */
struct merge_reply {
    bool tool_has_reduce;
    struct tool_needs needs;
    uint64_t warmup;     /* which the tool may have chosen */
    bool is_for_streams; /* it answers MERGE_STREAMS; or from a reducer, it brings such a spool */
    uint64_t process, slices_merged;
};

#endif
