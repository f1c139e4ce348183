/* A stage that keeps the program's registers in a frame on the program's stack, while C calls the
 * tool. Unlike generated code, it lets exceptions and backtraces pass. frames.S has the offsets. */
#ifndef CODE_FRAMES_H
#define CODE_FRAMES_H

#define FRAME_FLAGS 136
#define FRAME_VECTORS 192
#define FRAME_XMM (FRAME_VECTORS + 160)
#define FRAME_HEADER (FRAME_VECTORS + 512)
#define FRAME_BYTES 3072
#define SHORT_FRAME_BYTES (FRAME_XMM + 8 * 16) /* with no components, a frame ends after xmm7 */

#ifndef __ASSEMBLER__

#include "slice/plan/program/runtime.h"
#include "tools/base/probe_calls.h"

struct framed_stage {
    uint32_t components; /* to save with XSAVE, and the flags with them; or 0 for xmm0 to xmm7 */
    guest_addr address;
    guest_addr inner; /* what a stage of PROBE_AFTER calls first */
    size_t stack_words;
    uint64_t results; /* of a replacement: the set of registers that its caller gets */
    size_t count;
    struct probe_call calls[]; /* all of one role */
};

/* Generated code calls this with the red zone and then the stage on the stack. */
void frame_enter(void);

/* For frame_enter. */
void frame_run(const struct framed_stage *stage, sdbi_context *frame);

/* Calls `target` with the frame's registers and an even number of words on the stack, and puts the
 * registers that it may change back in the frame. */
void frame_forward(sdbi_context *frame, guest_addr target, uint32_t components,
                   const uint64_t *words, size_t count);

#endif
#endif
