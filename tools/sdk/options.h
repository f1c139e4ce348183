/* A tool's words on the command line. */
#ifndef SDK_OPTIONS_H
#define SDK_OPTIONS_H

#include <superdbi.h>

/* Each list ends with NULL. */
struct tool_words {
    char **own, **command;
    const char *output_name, *json_name; /* from -o and -json; or NULL */
};

/* Takes apart `[tool options] -- PROGRAM [ARGS...]`, in place. */
struct tool_words options_split(char **words);

/* Sets the variables of the tool's options. */
void options_read(const struct sdbi_tool *tool, char *const *words);

void options_print_help(const struct sdbi_tool *tool);

/* Whether anything that the report of this process writes to sdbi_report_output can be wanted. */
bool options_want_output(const struct tool_words *words, const struct sdbi_tool *tool,
                         uint64_t process);

#endif
