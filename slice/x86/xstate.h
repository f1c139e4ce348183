/* Where this processor keeps each register in an XSAVE image. */
#ifndef X86_XSTATE_H
#define X86_XSTATE_H

#include "slice/contract/machine.h"

enum xstate_component {
    COMPONENT_X87,
    COMPONENT_SSE,
    COMPONENT_YMM_HIGH,
    COMPONENT_MASKS = 5,
    COMPONENT_ZMM_HIGH,
    COMPONENT_ZMM_UPPER_16,
    COMPONENT_LIMIT = 32,
};

/* Offsets in the part that FXSAVE also writes, and in the header after it. */
enum {
    XSAVE_X87_TAGS = 4,
    XSAVE_X87_OPCODE = 6,
    XSAVE_MXCSR = 24,
    XSAVE_MXCSR_MASK = 28,
    XSAVE_X87_REGISTERS = 32,
    XSAVE_XMM = 160,
    XSAVE_XMM_END = 416,
    XSAVE_IN_USE = 512,
    XSAVE_COMPACTED = 520,
    XSAVE_EXTENDED = 576,
};

enum {
    X87_REGISTER_BYTES = XSAVE_XMM - XSAVE_X87_REGISTERS,
    X87_REGISTERS = 8,
    X87_SLOT_BYTES = X87_REGISTER_BYTES / X87_REGISTERS,
    X87_VALUE_BYTES = 10,                /* the rest of a slot is padding */
    X87_WORD_BYTES = XSAVE_X87_TAGS + 1, /* the control word, the status word and the tags */
};

struct xstate_layout {
    uint32_t enabled;   /* a bit for each component */
    uint32_t registers; /* those that a struct vector_state holds */
    bool tells_in_use;  /* xgetbv with ecx = 1 works */
    struct {
        uint32_t offset, size; /* in the standard form; the x87's cover its registers alone */
        bool aligned;          /* to 64 bytes, in the compacted form */
    } components[COMPONENT_LIMIT];
};

/* `enabled` is 0 on a processor without XSAVE. */
const struct xstate_layout *xstate_layout(void);

/* The component that holds the byte at `offset` of a standard image, or -1. */
int xstate_component_at(size_t offset);

/* How far an image with the `requested` components reaches. */
uint64_t xstate_image_size(uint32_t requested, bool compacted);

#endif
