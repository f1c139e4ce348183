/* A line of a table, as spreadsheets save it and people type it. */
#ifndef WINDOWS_CELLS_H
#define WINDOWS_CELLS_H

#include <glib.h>
#include <stdbool.h>

/* As a separator, any run of spaces and tabs. */
#define CELLS_BLANKS ' '

/* The cells without their quotes and the blanks around them, and without the empty ones at the
 * end. NULL if a quote is left open. The caller frees it with g_strfreev. */
char **cells_split(const char *line, char separator);

/* The separator that Excel's line `sep=;` names, or '\0' for any other line. */
char cells_find_declared_separator(const char *line);

/* Whether it is an empty row of a spreadsheet, or the fence around text that was copied from
 * Markdown. */
bool cells_are_filler(const char *line);

/* `pattern` is Perl's, and ignores case. The text need not be UTF-8. */
bool cells_match(const char *pattern, const char *text);

#endif
