/* What analysis code may ask of the engine while a slice runs. */
#ifndef INSTRUMENT_RUNTIME_H
#define INSTRUMENT_RUNTIME_H

#include <stdbool.h>

struct runtime {
    bool has_program; /* this process holds the program's memory */
    bool ended;       /* the tool wants no more of its slice */
};

extern struct runtime runtime;

#endif
