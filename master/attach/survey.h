/* Learns from /proc what the master would have learnt from the calls that it has not seen. */
#ifndef ATTACH_SURVEY_H
#define ATTACH_SURVEY_H

#include "master/memory/views.h"
#include "master/trace/tracee.h"

/* Empty if the process has none. */
struct range survey_find_vdso(pid_t pid);

/* What keeps the process from being replayed, as the rest of a sentence that starts "it"; or NULL.
 */
const char *survey_find_obstacle(pid_t pid);

/* For one whose threads are all stopped: adds its mappings, and notes the files it has locked. */
void survey_views(struct views *views, const struct tracee *t);

/* Whether it has open for writing a file that slices map themselves. */
bool survey_can_write_mapped(pid_t pid, const struct files *files);

/* The name in /proc of a namespace or the root, if the thread has another than superdbi and slices
 * depend on it; or NULL. */
const char *survey_find_other_surrounding(pid_t tid);

/* Whether the thread has a seccomp filter that superdbi has not. */
bool survey_has_own_filter(pid_t tid);

#endif
