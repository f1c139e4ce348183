/* Copies what a call has written from the program into the journal. */
#ifndef RECORD_SYSCALL_OUTPUTS_H
#define RECORD_SYSCALL_OUTPUTS_H

#include "master/record/journal_writer.h"
#include "master/record/syscall_table.h"

void syscall_outputs_record(struct journal_writer *journal, const struct tracee *t,
                            const struct syscall_rule *rule, const struct call *call);

/* Stops where the memory does: the kernel cannot have written further. */
void record_memory(struct journal_writer *journal, enum record_kind kind, const struct tracee *t,
                   guest_addr address, uint64_t size);

#endif
