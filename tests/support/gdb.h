/* Drives the real gdb. */
#ifndef TESTS_GDB_H
#define TESTS_GDB_H

#include "tests/support/command.h"

struct sitting {
    char *console; /* all that gdb has printed */
    struct outcome superdbi;
};

/* `line` follows `superdbi`, and is split at spaces. Gives the command that superdbi prints. */
struct command start_superdbi(const char *line, void (*prepare)(void), char **target);
struct command start_gdb(const char *first, const char *const *commands);

/* Runs both to their ends. */
struct sitting debug(const char *line, const char *const *commands);

/* The patterns must match in their order. */
void assert_shows(const char *text, const char *const *patterns);

/* The number after the label's appearance of that index. */
int64_t number_behind(const char *text, const char *label, size_t index);

#endif
