/* Where the tool's report goes: stderr, and the files named by `-o` and `-json`. */
#ifndef MERGE_OUTPUTS_H
#define MERGE_OUTPUTS_H

#include "merge/contract/output_file.h"
#include "merge/findings.h"

struct destination {
    const char *name; /* as the user gave it, or NULL */
    struct output_file file;
};

struct outputs {
    const char *tool_name;
    struct destination text, json;
};

struct reports {
    struct report_log total; /* empty if there are several processes and the tool has no combine */
    const struct report_log *of_processes;
    json_t *processes; /* a description of each */
    json_t *verdict;
};

/* Both say on stderr what goes wrong. */
MUST_CHECK bool outputs_prepare(struct outputs *outputs, const char *text_name,
                                const char *json_name, pid_t program);
MUST_CHECK bool outputs_write(struct outputs *outputs, const struct reports *reports);

#endif
