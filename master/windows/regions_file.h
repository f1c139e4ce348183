/* The file of -regions. docs/simpoint.md gives its format. */
#ifndef WINDOWS_REGIONS_FILE_H
#define WINDOWS_REGIONS_FILE_H

#include "master/windows/profile_origin.h"
#include "merge/contract/windows.h"

#include <stdio.h>

/* The weights add up to 1. Exits on a mistake, and names its line. */
struct windows *regions_file_read(const char *path, struct profile_origin *origin);

void regions_file_write(FILE *stream, const struct window_region *regions, size_t count,
                        const struct profile_origin *origin, bool has_checksums);

#endif
