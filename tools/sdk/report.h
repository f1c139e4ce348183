/* A tool's report, held as one JSON object from which the text form is also made. */
#ifndef SDK_REPORT_H
#define SDK_REPORT_H

#include <jansson.h>
#include <stdio.h>
#include <superdbi.h>

/* Runs the tool's `report` on `total`. The caller owns the object. */
json_t *report_collect(const struct sdbi_tool *tool, const void *total);

/* Writes one line for each finding, after `prefix`. */
void report_print(FILE *stream, const char *prefix, json_t *findings);

#endif
