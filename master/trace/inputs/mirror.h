/* The tracer traps rdtsc and cpuid in itself, as it does in the program.
 *
 * The kernel reprograms the processor at each switch between processes whose traps differ. In a
 * virtual machine that makes a ptrace stop cost 41 µs in place of 8.
 */
#ifndef TRACE_MIRROR_H
#define TRACE_MIRROR_H

#include <stdbool.h>
#include <stdint.h>

void mirror_init(bool with_cpuid);

/* Both are cheap when they change nothing. Should the tracer run a trapped instruction all the
 * same, the mirror turns itself off. A child would inherit it. */
void mirror_on(void);
void mirror_off(void);

/* The time stamp counter, worked out from a clock. It never goes back. */
uint64_t mirror_timestamp(void);

#endif
