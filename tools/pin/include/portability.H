/* What old releases of Pin's kit had under this name. */
#ifndef SUPERDBI_PIN_PORTABILITY_H
#define SUPERDBI_PIN_PORTABILITY_H

#include "pin.H"

inline int getpid_portable()
{
    return PIN_GetPid();
}

#endif
