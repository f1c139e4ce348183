/* execve, and which programs are analysed. */
#ifndef TREE_IMAGES_H
#define TREE_IMAGES_H

#include "master/follow/process.h"

/* At the entry of execve. A program that cannot be followed is released here, before it starts. */
void images_enter_exec(struct thread *t);

/* At the exit of an execve that has succeeded. If the process is only watched from here on, it is
 * resumed. */
void images_start(struct thread *t);

/* Takes a stop of a watched process, and resumes it. */
void images_watch(struct thread *t, int status);

/* Resumes its threads that have waited for slices. Returns when to call again, or UINT64_MAX. */
uint64_t images_poll_watched(struct process *p);

/* Whether -only, if it is given, names the program at `path`. */
bool images_is_named(const struct options *options, const char *path);

/* For g_strfreev. */
char **images_read_command(pid_t pid);

/* For a process's first thread. */
MUST_CHECK int images_open_memory(struct thread *t);
void images_begin_analysis(struct thread *t);

#endif
