/* What the journal's effects do, beside setting registers. */
#ifndef REPLAY_EFFECTS_H
#define REPLAY_EFFECTS_H

#include "slice/contract/journal.h"
#include "slice/x86/instruction.h"

#include <superdbi.h>

/* callbacks.c */

bool syscall_callbacks_are_wanted(const struct sdbi_tool *tool);

/* Call with the pc past the instruction. Returns false if the tool has skipped the call. */
bool syscall_callbacks_before(const struct sdbi_tool *tool, enum flow flow);

/* Call once the system call's effects have been applied. */
void syscall_callbacks_after(const struct sdbi_tool *tool, const struct event_record *event);

void thread_callbacks_begin(void);

/* Call once the records that set the slice up are applied. */
void thread_callbacks_note_running(void);
void thread_callbacks_apply(const struct sdbi_tool *tool, const struct thread_record *record);

/* Call just before the program runs. */
void thread_callbacks_resume(const struct sdbi_tool *tool);

/* Call once the slice has reached its end. */
void thread_callbacks_finish(const struct sdbi_tool *tool);

/* mappings.c */

void mappings_apply(enum record_kind kind, const struct mapping_record *record);

/* Call once a slice, before the first record. */
void mappings_begin(void);

/* Writes a system call's output. */
void mappings_write(guest_addr address, const uint8_t *bytes, size_t size);

/* Writes to memory that may be read-only, or hold code. */
void mappings_force_write(guest_addr address, const void *bytes, size_t size);

#endif
