/* Where the tool's report goes: stderr, and the files named by `-o` and `-json`. */
#ifndef MERGE_OUTPUTS_H
#define MERGE_OUTPUTS_H

#include "merge/contract/output_file.h"
#include "merge/findings.h"

struct outputs {
    const char *tool_name;
    struct output_file text, json;
};

/* `verdict` is what MERGE_FINISH brought. Says on stderr what goes wrong. */
MUST_CHECK bool outputs_write(struct outputs *outputs, const struct findings *findings,
                              json_t *verdict);

#endif
