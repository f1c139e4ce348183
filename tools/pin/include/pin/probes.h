/* Probes: the program runs natively, with a jump to the tool at the start of some functions. */
#ifndef SUPERDBI_PIN_PROBES_H
#define SUPERDBI_PIN_PROBES_H

#include "calls.h"
#include "images.h"
#include "process.h"
#include "prototypes.h"

namespace LEVEL_BASE
{

enum PROBE_MODE : int {
    PROBE_MODE_DEFAULT = 0,
    PROBE_MODE_ALLOW_RELOCATION = 1,              /* of a whole function that makes calls */
    PROBE_MODE_ALLOW_POTENTIAL_BRANCH_TARGET = 2, /* no effect: only real branches count here */
};

[[noreturn]] VOID PIN_StartProgramProbed();

BOOL RTN_IsSafeForProbedInsertion(RTN routine);
BOOL RTN_IsSafeForProbedInsertionEx(RTN routine, PROBE_MODE mode);
BOOL RTN_IsSafeForProbedReplacement(RTN routine);
BOOL RTN_IsSafeForProbedReplacementEx(RTN routine, PROBE_MODE mode);
BOOL PIN_IsSafeForProbedInsertion(ADDRINT address);

/* These return the original, for the replacement to call. A routine that is not safe ends the run.
 */
AFUNPTR RTN_ReplaceProbed(RTN routine, AFUNPTR replacement);
AFUNPTR RTN_ReplaceProbedEx(RTN routine, PROBE_MODE mode, AFUNPTR replacement);
AFUNPTR RTN_ReplaceSignatureProbed(RTN routine, AFUNPTR replacement, ...);
AFUNPTR RTN_ReplaceSignatureProbedEx(RTN routine, PROBE_MODE mode, AFUNPTR replacement, ...);

/* These return true, or likewise end the run. */
BOOL RTN_InsertCallProbed(RTN routine, IPOINT point, AFUNPTR function, ...);
BOOL RTN_InsertCallProbedEx(RTN routine, IPOINT point, PROBE_MODE mode, AFUNPTR function, ...);
BOOL PIN_InsertCallProbed(ADDRINT address, AFUNPTR function, ...);

/* After an image's and its routines' callbacks. */
typedef VOID (*PROBES_INSERTED_CALLBACK)(IMG image, VOID *value);
PIN_CALLBACK PIN_AddProbesInsertedFunction(PROBES_INSERTED_CALLBACK function, VOID *value);

/* `child` is 0 before the fork. */
typedef VOID (*FORK_PROBE_CALLBACK)(UINT32 child, VOID *value);
PIN_CALLBACK PIN_AddForkFunctionProbed(FPOINT point, FORK_PROBE_CALLBACK function, VOID *value);

typedef VOID (*DETACH_PROBED_CALLBACK)(VOID *value);
PIN_CALLBACK PIN_AddDetachFunctionProbed(DETACH_PROBED_CALLBACK function, VOID *value);
VOID PIN_DetachProbed();

} // namespace LEVEL_BASE

#endif
