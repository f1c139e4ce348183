/* For the list that probes.mk makes of the calls that need the JIT. */
#ifndef PROBES_REFUSAL_H
#define PROBES_REFUSAL_H

#include <superdbi.h>

#define REFUSED(function)                                                                          \
    SDBI_PUBLIC void refuse_##function(void) __asm__(#function);                                   \
    void refuse_##function(void)                                                                   \
    {                                                                                              \
        sdbi_refuse("the tool has used a call that needs " #function ", which does not work with " \
                    "probes; start the program with PIN_StartProgram");                            \
    }

#endif
