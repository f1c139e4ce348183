/* Where the tool's report goes: stderr, and the files named by `-o` and `-json`. */
#ifndef MERGE_OUTPUTS_H
#define MERGE_OUTPUTS_H

#include "merge/contract/output_file.h"

#include <jansson.h>

struct outputs {
    const char *tool_name;
    struct output_file text, json;
};

/* Reads the tool's options, a list that ends with NULL. Says on stderr what is wrong. */
MUST_CHECK bool outputs_configure(struct outputs *outputs, char *const *words, pid_t pid);

/* `verdict` is what MERGE_FINISH brought. */
MUST_CHECK bool outputs_write(struct outputs *outputs, json_t *findings, json_t *verdict);

#endif
