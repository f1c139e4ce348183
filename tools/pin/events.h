/* What the files of this folder tell each other of the engine's events. */
#ifndef PIN_EVENTS_H
#define PIN_EVENTS_H

#include "tools/pin/base/running_thread.h"

namespace superdbi_pin
{

/* run.cc: the process goes on with no more of the tool, not even its Fini. */
void leave_silently();
void prepare_for_fini();

/* syscalls.cc */
void on_syscall_entry(const sdbi_syscall *call);
void on_syscall_exit(const sdbi_syscall *call);
void on_start_of_child();
bool watches_syscalls();

/* signals.cc: for PIN_UnblockSignal, before each system call. */
void signals_keep_open(const sdbi_syscall *call);

/* debugger.cc */
bool on_debug_command(const char *command, FILE *reply);

/* superpin.cc */
void slices_prepare();
void slices_begin();
void slices_end();

/* threads.cc */
void on_thread_start(uint64_t number);
void on_thread_switch(uint64_t number);
void on_thread_exit(uint64_t number);

/* What the threads that end next are said to have ended with. */
void threads_note_exit_code(INT32 code);
void threads_note_birth(OS_THREAD_ID child);

void threads_begin_slice();

/* Ends those whose own ends have not been seen. */
void threads_finish(INT32 code);

} // namespace superdbi_pin

#endif
