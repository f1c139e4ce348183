/* The Pin layer under probes, where the tool runs in the program's own threads, all at once. */
#ifndef PROBES_PROBES_H
#define PROBES_PROBES_H

#include "tools/base/probe_calls.h"
#include "tools/pin/calls/calls.h"

/* Only the probe library has it. */
extern "C" __attribute__((weak, visibility("default"))) const probe_calls sdbi_probe_calls;

namespace superdbi_pin
{

/* Ends the tool unless it runs under the probe library. */
const probe_calls &require_probes(const char *function);

/* Analysis routines inline parts of the layer, which therefore cannot ask which way it runs. Under
 * probes, such a function gets a jump to its counterpart instead. */
template <typename Result, typename... Arguments>
void redirect(Result (*from)(Arguments...), Result (*to)(Arguments...))
{
    sdbi_probe_calls.redirect(reinterpret_cast<uint64_t>(from), reinterpret_cast<uint64_t>(to));
}

/* real_locks.cc and real_threads.cc */
void redirect_locks();
void redirect_threads();
THREADID find_thread_id();

/* values.cc */
probe_call make_probe_call(const Call &call, probe_role role, const probe_place &place,
                           uint64_t original);

} // namespace superdbi_pin

#endif
