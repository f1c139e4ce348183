/* Noise: bytes that saving the x87 or vector state stores, and that no two runs agree on.
 *
 * They are the last x87 instruction's addresses, and the room of components that the processor
 * may or may not skip. The slice overwrites them with a pattern. Wherever the program then copies
 * them, the pattern tells that the master's bytes are not to be expected.
 */
#ifndef BOUNDARY_NOISE_H
#define BOUNDARY_NOISE_H

#include "slice/contract/instruction.h"

/* Some parts are skipped by xsavec in the slice just when they were in the master, and a program
 * may compute something from the stale bytes there, as a string function does when it reads past a
 * string's end. So those parts are marked only once the slice has strayed without the marks. */
void noise_reset(bool has_strayed);

/* Call before the running thread is left, or its memory compared. Saved mask registers are noise
 * while they lie in the dead part of its stack. */
void noise_note_stack_pointer(guest_addr stack_pointer);

/* Call after an instruction of a FLOW_SAVE kind has stored at `image`. Returns a range that
 * holds all the noise. */
struct range noise_mark(enum flow flow, guest_addr image, const struct registers *registers);

/* Whether ours[index], of `size` bytes, is part of a copy of the pattern. */
bool noise_is_copy(const uint8_t *ours, const uint8_t *theirs, size_t size, size_t index);

/* Whether two values are equal but for copies of the pattern in ours. */
bool noise_explains(uint64_t ours, uint64_t theirs);

/* Whether two 64-bit words may be copies of an image's header, which cannot hold the pattern since
 * xrstor reads it. A signal handler starts with its SSE registers zero, so the header may call them
 * in use or not; and glibc's sigaction copies what it finds on the stack. */
bool noise_is_header_copy(const uint8_t *ours, const uint8_t *theirs, bool is_searching);

/* Whether the slice's byte at `address` is noise still, though the master has `theirs`. */
bool noise_remains_at(guest_addr address, uint8_t theirs);

#endif
