/* What regions need to know of the run that was profiled. bbv writes it into its map as comments,
 * and `superdbi simpoint` copies those into the regions file. */
#ifndef WINDOWS_PROFILE_ORIGIN_H
#define WINDOWS_PROFILE_ORIGIN_H

#include "master/windows/text_file.h"

#include <stdio.h>

struct profile_origin {
    uint64_t process;
    char **variables; /* that -repeatable has kept, as NAME=VALUE; NULL if they are not known */
};

/* Call at the first line of a file that superdbi has written: it lists all that were kept. */
void profile_origin_begin(struct profile_origin *origin);

/* Does nothing for other comments. */
void profile_origin_take_comment(struct profile_origin *origin, const struct text_file *file,
                                 const char *comment);

void profile_origin_write(const struct profile_origin *origin, FILE *stream);

#endif
