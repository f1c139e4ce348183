/* A process that serves a FUSE file system, or permits others' opens through fanotify. Any call on
 * a path may then wait for it, and must let it run. Once a file may be open there, superdbi's own
 * looks at that file, and each snapshot's close of it, would wait for a server that waits for
 * superdbi. So the server is let go first. */
#ifndef ESCAPES_FILE_SERVERS_H
#define ESCAPES_FILE_SERVERS_H

#include "master/follow/process.h"

/* At the exit of a call, which may show that its process, or another, is one. */
void file_servers_note_call(struct thread *t);

/* At a call's entry: corrects its rule, and returns whether the servers must be let go first. */
bool file_servers_check_call(struct thread *t);

#endif
