/* Copies what a call has written from the program into the journal. */
#ifndef RECORD_SYSCALL_OUTPUTS_H
#define RECORD_SYSCALL_OUTPUTS_H

#include "master/record/journal_writer.h"
#include "master/record/syscall_table.h"

void syscall_outputs_record(struct journal_writer *journal, const struct tracee *t,
                            const struct syscall_rule *rule, const struct call *call);

#endif
