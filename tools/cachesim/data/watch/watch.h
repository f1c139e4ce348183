/* In a slice: has accesses counted, and tells the ledger of turns, stacks and mappings. These are
 * as in struct sdbi_tool. */
#ifndef DATA_WATCH_H
#define DATA_WATCH_H

#include <superdbi.h>

void watch_instrument(sdbi_block *block);
void watch_slice_begin(void);
void watch_slice_end(void);
void watch_thread_resume(void);
void watch_thread_switch(uint64_t thread);
void watch_thread_exit(uint64_t thread);
void watch_before_syscall(const sdbi_syscall *call);
void watch_after_syscall(const sdbi_syscall *call);

#endif
