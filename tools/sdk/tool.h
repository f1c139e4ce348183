/* Loading a tool. Lanes and the merge process each load their own copy. */
#ifndef SDK_TOOL_H
#define SDK_TOOL_H

#include <superdbi.h>

/* Returns the tool's definition, or NULL with a line for the user in `error`. */
const struct sdbi_tool *tool_load(const char *path, char *error, size_t error_size);

size_t tool_total_size(const struct sdbi_tool *tool);

/* Ends the process because a tool broke a rule of the API. */
_Noreturn void tool_misuse(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
