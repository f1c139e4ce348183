/* superdbi must know how a tool starts the program before its main runs. It looks for these two
 * functions, each of which is compiled into a tool only if that uses the name that calls it. */
#ifndef SUPERDBI_PIN_STARTS_H
#define SUPERDBI_PIN_STARTS_H

#include "probes.h"

extern "C" {
__attribute__((visibility("default"), noinline)) inline void superdbi_pin_starts_probed()
{
    __asm__ volatile("");
}

__attribute__((visibility("default"), noinline)) inline void superdbi_pin_starts_translated()
{
    __asm__ volatile("");
}
}

namespace LEVEL_BASE
{

[[noreturn]] inline VOID PIN_StartProgramProbed_()
{
    superdbi_pin_starts_probed();
    PIN_StartProgramProbed();
}

[[noreturn]] inline VOID PIN_StartProgram_()
{
    superdbi_pin_starts_translated();
    PIN_StartProgram();
}

} // namespace LEVEL_BASE

#define PIN_StartProgramProbed PIN_StartProgramProbed_
#define PIN_StartProgram PIN_StartProgram_

#endif
