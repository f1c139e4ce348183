/* Calls of the tool's routines that the layer makes itself, from a context: those with references,
 * with real numbers, or with a context that may be changed. */
#ifndef CALLS_INVOCATIONS_H
#define CALLS_INVOCATIONS_H

#include "tools/pin/calls/calls.h"

namespace superdbi_pin
{

/* How one argument is found. */
struct Source {
    enum Kind : uint8_t {
        GIVEN, /* by the caller of `invoke`, at the argument's position */
        CONSTANT,
        THREAD,
        CONTEXT,
        REGISTER, /* `number` is a REG, of which this takes up to 8 bytes */
        REGISTER_COPY,
        REGISTER_REFERENCE,
        STACK_WORD, /* `number` counts from rsp */
        STACK_REFERENCE,
    } kind;
    bool is_real;
    uint64_t number;
};

struct Invocation {
    AFUNPTR function;
    std::vector<Source> sources;
    bool applies_context; /* what the routine sets there takes effect when it returns */
};

/* `has_return_address` says whether one lies above a function's stack arguments at that point. */
Invocation prepare_invocation(const Call &call, bool has_return_address, SYSCALL_STANDARD standard);

/* For an argument of a function, or its address. */
Source find_argument(ArgumentPlace place, bool has_return_address, bool is_reference);

/* Whether the call must be a changing routine's; and whether it needs an invocation at all. */
bool may_change(const Call &call);
bool needs_invocation(const Call &call);

/* References are written back to `context`, and to the program. */
sdbi_result invoke(const Invocation &invocation, CONTEXT &context, const uint64_t *given);

} // namespace superdbi_pin

#endif
