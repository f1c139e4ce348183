/* Between Pin's descriptions of faults and the engine's. */
#ifndef BASE_EXCEPTIONS_H
#define BASE_EXCEPTIONS_H

#include "tools/pin/base/layer.h"

#include <pin/exceptions.h>

namespace superdbi_pin
{

/* Its code is EXCEPTCODE_NONE if the signal is no fault. */
EXCEPTION_INFO describe_signal(const sdbi_signal &signal, ADDRINT pc);

/* Its number is 0 if no signal stands for the code. */
sdbi_signal signal_for(const EXCEPTION_INFO &fault);

} // namespace superdbi_pin

#endif
