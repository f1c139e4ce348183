/* What a tool's analysis code may ask of the engine while a slice runs. */
#ifndef PROGRAM_RUNTIME_H
#define PROGRAM_RUNTIME_H

#include "slice/x86/instruction.h"
#include "tools/sdk/buffer.h"

#include <string.h>
#include <sys/types.h>

/* Each of the tool's buffers starts at a multiple of this, so its cursor tells how full it is. */
#define BUFFER_STRIDE (16 * MIB)

enum {
    BATCH_BYTES = 1 << 16, /* a buffer is emptied once it holds this much */
};

/* The program's state while the engine runs, and where each buffer's next record goes. */
struct sdbi_context {
    struct registers registers;
    uint64_t thread;
    _Alignas(64) struct vector_state vectors;
    uint8_t *cursors[BUFFERS_MAX];
};

struct runtime {
    bool has_program;                  /* this process holds the program's memory */
    bool ended;                        /* the tool wants no more of its slice */
    bool wants_engine;                 /* the engine has work to do as soon as a routine returns */
    bool is_hidden;                    /* the program is outside the windows */
    bool is_direct;                    /* it is the program itself, and no copy */
    bool notes_overwritten;            /* by fxsave; the same in all of a lane's slices */
    const volatile bool *lacks_memory; /* the job's, or in a direct run the mailbox's */
    uint64_t reinstrumentations;
    sdbi_resumption since;    /* for the next thread_resume */
    sdbi_context *changeable; /* while the tool may set the program's registers; or NULL */
    sdbi_signal raised;       /* by the tool, and not yet delivered; or its number is 0 */
    pid_t pid, parent;

    /* Makes the first `bytes` of the lane's area at `start` usable, if there is room. NULL where
     * all of it is mapped already. */
    bool (*provide)(uint64_t start, uint64_t bytes);
};

extern struct runtime runtime;

static inline bool runtime_shows_events(void)
{
    return !runtime.ended && !runtime.is_hidden;
}

/* As sdbi_read or sdbi_write. */
size_t runtime_copy(guest_addr address, void *bytes, size_t size, bool is_write);

/* These read the program's memory. Where there is none, they return 0 and false. */
uint64_t runtime_read_word(guest_addr address);
bool runtime_decode(guest_addr pc, struct instruction *instruction);

/* Hands the tool what the buffer holds, and empties it. */
void runtime_deliver_records(sdbi_context *context, size_t buffer);

/* Calls one of the tool's routines, which ignores the arguments that it does not take. */
static inline uint64_t runtime_call(uint64_t routine, const uint64_t a[SDBI_MAX_VALUES])
{
    typedef uint64_t any_routine(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                                 uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);
    return ((any_routine *)routine)(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9],
                                    a[10], a[11]);
}

/* Adds to one of the tool's variables, which need not be aligned. */
static inline void runtime_add(void *variable, size_t bytes, uint64_t amount)
{
    uint64_t sum = 0;
    memcpy(&sum, variable, bytes);
    sum += amount;
    memcpy(variable, &sum, bytes);
}

#endif
