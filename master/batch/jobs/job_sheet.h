/* Job files that have come from a spreadsheet: a table under a heading, or the usual lines in
 * quotes and with separators after them. Other job files are for the shell, and stay as they are.
 */
#ifndef BATCH_JOB_SHEET_H
#define BATCH_JOB_SHEET_H

#include "master/windows/text_file.h"

struct job_sheet {
    char separator;        /* '\0' if nothing shows that it is a spreadsheet's */
    size_t heading_number; /* its line, or 0 */
    size_t name_place, command_place, width;
    bool has_lost_column; /* the heading names one that belongs in the command */
};

/* Looks at the first lines, before any is read. */
struct job_sheet job_sheet_survey(struct text_file *file);

/* Gives the row's name, or NULL, and its text, which under no name may start with one. The caller
 * frees both. Returns what is wrong with the row, or NULL. */
const char *job_sheet_read_row(const struct job_sheet *sheet, const char *line, char **name,
                               char **text);

#endif
