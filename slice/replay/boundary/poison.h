/* Saving the x87 or vector state stores bytes that no two runs agree on: the last x87 instruction's
 * addresses, and the room of components that the processor may or may not skip.
 *
 * The slice poisons those bytes: it overwrites them with a pattern. Wherever the program then
 * copies them, the pattern shows that a difference from the master is to be excused.
 */
#ifndef BOUNDARY_POISON_H
#define BOUNDARY_POISON_H

#include "slice/x86/instruction.h"

/* xsavec skips some components in the slice just when it did in the master, and a program may
 * compute something from the stale bytes there, as a string function does when it reads past a
 * string's end. So those components are poisoned only if an earlier run `has_strayed` without. */
void poison_reset(bool has_strayed);

/* Call before the running thread is left, or its memory compared. Saved mask registers are excused
 * while they lie in the dead part of its stack. */
void poison_note_stack_pointer(guest_addr stack_pointer);

/* Call after a FLOW_SAVE instruction has stored at `image`. Returns a range around the poison. */
struct range poison_image(enum flow flow, guest_addr image, const struct registers *registers);

/* Whether ours[index], of `size` bytes, is part of a copy of the pattern. */
bool poison_is_copy(const uint8_t *ours, const uint8_t *theirs, size_t size, size_t index);

/* Whether two values are equal but for copies of the pattern in ours. */
bool poison_explains(uint64_t ours, uint64_t theirs);

/* Whether two 64-bit words may be copies of an image's header, which cannot hold the pattern since
 * xrstor reads it. A signal handler starts with its SSE registers zero, so the header may call them
 * in use or not; and glibc's sigaction copies what it finds on the stack. */
bool poison_is_header_copy(const uint8_t *ours, const uint8_t *theirs, bool is_searching);

/* Whether the slice's byte at `address` is still poison, which excuses the master's `theirs`. */
bool poison_remains_at(guest_addr address, uint8_t theirs);

#endif
